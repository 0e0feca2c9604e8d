"""Where a pool's changes are recorded."""

from condor_tui.settings.model import state_folder
from scheduler_core.audit.log_file import Trail

TRAIL_NAME = "audit.jsonl"


def personal_trail() -> Trail:
    return Trail(state_folder() / TRAIL_NAME)
