"""What every command that changes a pool does: name it, ask, and report the results."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.progress import status_hidden
from condor_tui.cli.output.streams import ExitStatus, print_json, print_line, print_note
from condor_tui.common.styled_text import plain
from scheduler_core.model import JobId, Outcome, Result
from scheduler_core.model.actions import Action
from scheduler_core.pools import BadRequest, Pool
from scheduler_core.pools.pool import refusal

if TYPE_CHECKING:
    from condor_tui.previews.preview import Preview


@contextmanager
def as_bad_request() -> Iterator[None]:
    """An action checks its own fields, and raises ValueError."""
    try:
        yield
    except ValueError as error:
        raise BadRequest(str(error)) from None


def named_pool(run: Invocation) -> Pool:
    mark = ", PRODUCTION" if run.profile and run.profile.production else ""
    print_note(f"Pool: {run.pool.info.name} ({run.pool.info.kind}){mark}")
    return run.pool


def print_preview(preview: "Preview", most_rows: int | None = None) -> None:
    for line in [preview.question, *preview.lines]:
        print_note(plain(line))
    shown = preview.items[:most_rows]
    for item in shown:
        print_note("  " + "  ".join(plain(each.cell(item, 0)) for each in preview.columns))
    if more := len(preview.items) - len(shown):
        print_note(f"  and {more:,} more")


def ask_to_proceed(run: Invocation, *, is_required: bool) -> bool:
    if run.args.yes:
        return True
    if not sys.stdin.isatty():
        if is_required:
            raise BadRequest("there is no terminal to ask on, so nothing was done; add --yes")
        return True
    with status_hidden():
        print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
        if not sys.stderr.isatty():
            # Ask on the terminal too, or the command would seem to hang.
            with suppress(OSError), open(os.ttyname(sys.stdin.fileno()), "w") as terminal:
                terminal.write("The preview went to stderr, which is redirected. Go ahead? [y/N] ")
        is_agreed = sys.stdin.readline().strip().lower() in ("y", "yes")
    if not is_agreed:
        print_note("Nothing was done.")
    return is_agreed


def refused(pool: Pool, action: Action, subjects: Iterable[JobId | str]) -> list[Result]:
    """The results of an action that the pool does not offer."""
    reason = str(refusal(pool.info, action.ability))
    print_note(f"condor-tui: {reason}")
    return [Result(each, Outcome.DENIED, reason) for each in subjects]


def is_dry_run(run: Invocation, action: Action) -> bool:
    """A read-only pool previews any action, and another only those that it offers."""
    info = run.pool.info
    return bool(run.args.dry_run) and (info.is_read_only or action.ability in info.abilities)


def not_attempted(action: Action, subjects: Iterable[JobId | str]) -> list[Result]:
    """The results of a dry run."""
    message = f"dry run: would {action.verb()} it"
    return [Result(each, Outcome.UNCHANGED, message) for each in subjects]


def report_results(run: Invocation, results: Sequence[Result], subject: str = "job") -> ExitStatus:
    if run.args.json:
        print_json([_encoded(each, subject) for each in results])
    else:
        for each in results:
            print_line(f"{each.subject}  {each.outcome}" + f": {each.message}" * bool(each.message))
    return ExitStatus.DONE if all(each.outcome.succeeded for each in results) else ExitStatus.FAILED


def _encoded(result: Result, subject: str) -> dict[str, str]:
    name = str(result.subject)
    return {"job": name, subject: name, "outcome": result.outcome.value, "message": result.message}
