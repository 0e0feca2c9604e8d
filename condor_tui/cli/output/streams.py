"""Printing. Results go to stdout, all else to stderr, and no control character gets through."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from itertools import repeat
from typing import TYPE_CHECKING, TextIO, TypeVar

from condor_tui.cli.output import progress
from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import plain

if TYPE_CHECKING:
    from condor_tui.columns.column import Column
    from scheduler_core.model import Listing
    from scheduler_core.operations.diagnose import Report

Row = TypeVar("Row")
_WIDEST_PADDING = 48


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3


def write(pieces: Iterable[str]) -> None:
    """Write to stdout unescaped: the caller must have made the text safe."""
    progress.hide_status()
    with ignoring_broken_pipe():
        for piece in pieces:
            sys.stdout.write(piece)


@contextmanager
def ignoring_broken_pipe() -> Iterator[None]:
    """Go on when a reader such as `head` has quit, so that warnings and the status are kept."""
    try:
        yield
    except BrokenPipeError:
        discard(sys.stdout)


def print_line(line: str = "") -> None:
    write([escape_controls(line) + "\n"])


def print_note(text: str, *, keep_lines: bool = False) -> None:
    """Print to stderr. A closed stderr is ignored, so that no action stops half way."""
    with progress.status_hidden():
        try:
            print(escape_controls(text, keep_lines=keep_lines), file=sys.stderr)
        except OSError:
            discard(sys.stderr)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_note(f"warning: {warning}")


def discard(stream: TextIO) -> None:
    """Point a broken stream at /dev/null, or Python would complain when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_json(document: object) -> None:
    write([json.dumps(document, indent=2), "\n"])


def print_table(columns: Sequence["Column[Row]"], rows: Iterable[Row], now: float) -> None:
    """Print aligned columns, leaving out those that are empty in every row."""
    listed = list(rows)
    padded = []
    for column in columns:
        lines = map(column.cli_cell or column.cell, listed, repeat(now))
        cells = [column.title, *[line if type(line) is str else plain(line) for line in lines]]
        if any(cells[1:]) or not listed:
            if not all(map(str.isprintable, cells)):
                cells = list(map(escape_controls, cells))
            width = min(_WIDEST_PADDING, max(map(len, cells)))
            pad = str.rjust if column.is_numeric else str.ljust
            padded.append(map(pad, cells, repeat(width)))
    if padded:
        write(["\n".join(map(str.rstrip, map("  ".join, zip(*padded, strict=True)))), "\n"])


def report(*listings: "Listing | Report") -> ExitStatus:
    """Print what could not be read, and give the exit status for it."""
    print_warnings(dict.fromkeys(warning for each in listings for warning in each.warnings))
    failures = {feed.name: feed.problem for each in listings for feed in each.failures}
    for name, problem in failures.items():
        print_note(f"condor-tui: {name}: {problem}")
    return ExitStatus.UNREACHABLE if failures else ExitStatus.DONE
