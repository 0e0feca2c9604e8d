"""Tell a submit file from a condor_config file."""

import re
from pathlib import Path

from scheduler_core.files.macros.lines import read_text, statement_lines

_SUBMIT_SUFFIXES = (".sub", ".submit", ".jdl")
# Lines that only a submit file has. Names that both kinds use, such as LOG, prove nothing.
_SUBMIT_LINE = re.compile(
    r"queue(?:\s+[^=\s]|$)|(?:\+\w+|my\.\w+|executable|arguments|universe|request_(?:cpus|memory"
    r"|disk|gpus)|periodic_(?:hold|release|remove)|on_exit_\w+|cron_(?:minute|hour|month|day_\w+)"
    r"|deferral_time|job_lease_duration|grid_resource)\s*=",
    re.IGNORECASE | re.ASCII,
)
_BLOCK_START = re.compile(r"[^=]*@=\s*(.*)")


def is_submit_file(path: Path) -> bool:
    """Whether the file is a submit file. Raises FileError if it cannot be read."""
    lines = (line.text for line in statement_lines(read_text(path), str(path)))
    for line in lines:
        if _SUBMIT_LINE.match(line):
            return True
        # A configuration's @= block may hold a submit template.
        if block := _BLOCK_START.fullmatch(line):
            next((inner for inner in lines if inner == f"@{block[1]}"), None)
    return path.suffix.lower() in _SUBMIT_SUFFIXES
