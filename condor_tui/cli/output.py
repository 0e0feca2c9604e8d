"""Printing. Results go to stdout, all else to stderr, and no control character gets through."""

import json
import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import TypeVar

from condor_tui.columns import Column
from condor_tui.text import visible
from scheduler_core.model import Listing

Row = TypeVar("Row")
_WIDEST_PADDING = 48


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3
    INTERRUPTED = 130


def say(line: str = "") -> None:
    print(visible(line))


def note(text: str, *, keep_lines: bool = False) -> None:
    print(visible(text, keep_lines=keep_lines), file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_table(columns: Sequence[Column[Row]], rows: Iterable[Row], now: float) -> None:
    """Columns that are empty in every row are left out."""
    listed = list(rows)
    padded = []
    for column in columns:
        cells = [visible(column.text(row, now)) for row in listed]
        if any(cells) or not listed:
            width = min(_WIDEST_PADDING, max(map(len, [column.title, *cells])))
            pad = str.rjust if column.is_number else str.ljust
            padded.append([pad(cell, width) for cell in [column.title, *cells]])
    sys.stdout.writelines("  ".join(line).rstrip() + "\n" for line in zip(*padded, strict=True))


def report(*listings: Listing) -> Exit:
    """Tell of what could not be read."""
    for warning in dict.fromkeys(warning for each in listings for warning in each.warnings):
        note(f"warning: {warning}")
    failures = {feed.name: feed.problem for each in listings for feed in each.failures}
    for name, problem in failures.items():
        note(f"condor-tui: {name}: {problem}")
    return Exit.UNREACHABLE if failures else Exit.DONE
