"""A settings file for a test, and a dump for its profiles to name."""

from condor_tui.common.paths import settings_path
from tests.support.paths import SNAPSHOTS

DUMP = SNAPSHOTS / "dead-node"


def write_settings(text):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_bytes(text if isinstance(text, bytes) else text.encode())
