"""`log`: the end of a daemon's log, or what a search finds in it."""

import json
import sys
import time
from collections.abc import Sequence

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import streams
from condor_tui.cli.output.streams import ExitStatus, print_note
from condor_tui.common.safe_text import escape_controls
from condor_tui.tui.data.table.filters import words_of
from scheduler_core.condor_cli.daemon_address import NoSuchDaemon, daemon_named
from scheduler_core.job_log import log_tail
from scheduler_core.job_log.log_search import LogLine, LogSearch
from scheduler_core.job_log.log_tail import LogFollower
from scheduler_core.model import JobRef
from scheduler_core.model.daemon import DaemonKind
from scheduler_core.model.daemon_log import LogId, LogKind
from scheduler_core.model.needs import SLOT_KINDS
from scheduler_core.operations import lookup
from scheduler_core.pools import BadRequest, Pool, PoolError, Unreachable

_LINES, _LINES_FOUND = 50, 1000


def log(run: Invocation) -> ExitStatus:
    args = run.args
    ref = None if args.job is None else lookup.job_ref(args.job)
    job = None
    if ref and (
        args.kind == "starter" or (args.kind in ("all", "schedd", "shadow") and not args.name)
    ):
        # A job that the history has forgotten may still be in the logs.
        listing = lookup.queued_or_finished(run.pool, ref)
        job = lookup.one_job(ref, listing) if listing.jobs else None
        ref = ref._replace(schedd=job.id.schedd) if job else ref
    search = LogSearch(words=words_of(args.search).words, only_errors=args.errors, job=ref)
    most = args.lines or (_LINES_FOUND if search else _LINES)
    logs = _logs(run.pool, args.kind, args.name or "", ref)
    follower = LogFollower(run.pool, logs, search, most, job)
    throttle = log_tail.log_throttle()
    with throttle.round():
        lines = follower.read()
    _print(lines, run)
    if search and follower.is_cut and not args.lines:
        print_note("earlier lines were left out; see --lines")
    if follower.caveat and lines:
        print_note(f"outside the schedd's and the shadow's logs, {follower.caveat}")
    if search and not (lines or follower.problems or args.follow):
        print_note("no line was found")
    told: set[str] = set()
    while args.follow and not follower.has_given_up:
        for problem in sorted(set(map(str, follower.problems)) - told):
            print_note(f"condor-tui: {problem}")
        told = set(map(str, follower.problems))
        time.sleep(throttle.seconds_left)
        with throttle.round():
            lines = follower.read()
        _print(lines, run)
    return _report(follower.problems)


def _logs(pool: Pool, kind: str, name: str, ref: JobRef | None) -> list[LogId]:
    if not log_tail.has_many_logs(pool):
        return [LogId(LogKind.SCHEDD)]
    if kind == "all":
        if ref is None:
            raise BadRequest("`log all` shows the logs of one job, so it needs --job")
        return log_tail.job_logs(name or ref.schedd, is_typed=bool(name))
    if kind == LogKind.STARTER:
        return [LogId(LogKind.STARTER)] if ref and not name else _starter_logs(pool, name, ref)
    if ref and not name and LogKind(kind).daemon is DaemonKind.SCHEDD:
        return [LogId(LogKind(kind), ref.schedd)]
    return [LogId(LogKind(kind), name, is_typed=True)]


def _starter_logs(pool: Pool, typed: str, ref: JobRef | None) -> list[LogId]:
    """`typed` is a machine, or a slot, which need not be there any longer."""
    snapshot = pool.slots_for(SLOT_KINDS.only())
    lookup.raise_if_unreachable(snapshot)
    startds = {slot.startd for slot in snapshot.slots}
    try:
        startd = daemon_named(DaemonKind.STARTD, typed, startds)
    except NoSuchDaemon as error:
        slot, _, machine = typed.lower().partition("@")
        if not (machine or slot.startswith("slot")):
            raise BadRequest(str(error)) from None
        return [LogId(LogKind.STARTER, machine, slot, is_typed=True)]
    logs = (
        [LogId(LogKind.STARTER, startd)] if ref else log_tail.starter_logs(snapshot.slots, startd)
    )
    if len(logs) > 1:
        first, last = (f"{each.slot}@{each.name}" for each in (logs[0], logs[-1]))
        raise BadRequest(f"each slot has its own log; name one from {first} to {last}, or a job")
    return logs


def _print(lines: Sequence[LogLine], run: Invocation) -> None:
    if run.args.json and not run.args.follow:
        streams.print_json([_in_json(line) for line in lines])
        return
    for line in lines:
        if run.args.json:
            print(json.dumps(_in_json(line)))
        else:
            sign = ("✗ " if line.is_error else "  ") * sys.stdout.isatty()
            origin = f"{line.log.kind:7} " * (run.args.kind == "all")
            print(escape_controls(sign + origin + line.text.expandtabs()))
    sys.stdout.flush()


def _in_json(line: LogLine) -> dict[str, object]:
    log = line.log
    origin = {"kind": log.kind, "name": log.name, "slot": log.slot or None}
    return origin | {"text": line.text, "is_error": line.is_error}


def _report(problems: Sequence[PoolError]) -> ExitStatus:
    for problem in dict.fromkeys(map(str, problems)):
        print_note(f"condor-tui: {problem}")
    if any(isinstance(each, BadRequest) for each in problems):
        return ExitStatus.BAD_INPUT
    if any(isinstance(each, Unreachable) for each in problems):
        return ExitStatus.UNREACHABLE
    return ExitStatus.FAILED if problems else ExitStatus.DONE
