"""Where a pool's changes are recorded."""

from condor_tui.common.paths import state_folder
from scheduler_core.audit.log_file import AuditTrail

TRAIL_NAME = "audit.jsonl"


def personal_trail() -> AuditTrail:
    return AuditTrail(state_folder() / TRAIL_NAME)
