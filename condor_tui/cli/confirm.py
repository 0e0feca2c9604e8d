"""What every command that changes a pool does: name it, ask, and report the results."""

import sys
from collections.abc import Sequence

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, confirm, print_json, print_line, print_note
from scheduler_core.model import Result
from scheduler_core.pools import BadRequest, Pool


def named_pool(run: Invocation) -> Pool:
    mark = ", PRODUCTION" if run.profile and run.profile.production else ""
    print_note(f"Pool: {run.pool.info.name} ({run.pool.info.kind}){mark}")
    return run.pool


def ask_to_proceed(run: Invocation, *, is_required: bool) -> bool:
    if run.args.yes:
        return True
    if not sys.stdin.isatty():
        if is_required:
            raise BadRequest("there is no terminal to ask on, so nothing was done; add --yes")
        return True
    if not (is_agreed := confirm()):
        print_note("Nothing was done.")
    return is_agreed


def report_results(run: Invocation, results: Sequence[Result], subject: str = "job") -> ExitStatus:
    if run.args.json:
        print_json(
            [
                {"job": str(each.subject), subject: str(each.subject)}
                | {"outcome": each.outcome.value, "message": each.message}
                for each in results
            ]
        )
    else:
        for each in results:
            print_line(
                f"{each.subject}  {each.outcome}" + (f": {each.message}" if each.message else "")
            )
    return ExitStatus.DONE if all(each.outcome.succeeded for each in results) else ExitStatus.FAILED
