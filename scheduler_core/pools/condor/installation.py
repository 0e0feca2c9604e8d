"""Whether HTCondor is set up on this machine."""

import shutil

from scheduler_core.condor_cli.tools import BRIEF
from scheduler_core.transport.runner import LocalRunner, ToolError


def is_configured() -> bool:
    """Whether the tools are on PATH and find a configuration. No daemon is contacted."""
    if not all(map(shutil.which, ("condor_q", "condor_status", "condor_config_val"))):
        return False
    try:
        done = LocalRunner().run(["condor_config_val", "-config"], seconds=BRIEF)
    except ToolError:
        return True
    # A configuration with a mistake in it is still the one meant, and its error should be seen.
    return "Neither the environment variable" not in done.out + done.err
