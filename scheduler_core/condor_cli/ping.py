"""Asking a schedd whom it takes us for."""

import re

from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import BRIEF, failure


def identity_at(schedd: Schedd) -> str:
    """At the level that changing a job needs. Raises ToolError."""
    # Not through Tools: condor_ping takes no -pool beside an address.
    where = ["-address", schedd.address] if schedd.address else []
    argv = ["condor_ping", *where, "-type", "schedd", "-verbose", "WRITE"]
    done = schedd.tools.runner.run(argv, seconds=BRIEF)
    if mapping := re.search(r"^Remote Mapping:\s+(\S.*)$", done.out, re.MULTILINE):
        return mapping[1].strip()
    raise failure("condor_ping", done)
