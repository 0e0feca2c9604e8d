"""What diagnoses and findings print alike: a paragraph, and a fix as JSON."""

import shutil
import textwrap

from condor_tui.cli.output.streams import print_line
from scheduler_core.diagnosis.findings import Fix


def paragraph(text: str, lead: str) -> None:
    width = min(100, shutil.get_terminal_size().columns)
    for line in textwrap.wrap(
        text, width, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    ):
        print_line(line)


def encoded_fix(fix: Fix | None) -> dict[str, object] | None:
    if fix is None:
        return None
    edits = [{"attribute": name, "expr": expr.text} for name, expr in fix.edits]
    return {"summary": fix.summary, "edits": edits, "actions": list(fix.actions)}
