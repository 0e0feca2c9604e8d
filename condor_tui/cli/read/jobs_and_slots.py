"""The commands that list: queue, slots, holds and history."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from condor_tui.cli.command_table import HISTORY_LIMIT
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import streams
from condor_tui.cli.output.ads import AdOutput
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.columns.jobs import HOLD_COLUMNS, QUEUE_COLUMNS
from condor_tui.columns.slots import slot_columns
from scheduler_core.classad import Expr, holds, parse, to_text
from scheduler_core.diagnosis.analysis.hold_categories import HoldCause, hold_cause
from scheduler_core.model import Job, JobRef, Listing, Slot, Snapshot
from scheduler_core.model.needs import SLOT_STATES, Needs
from scheduler_core.model.units import natural_order, pluralize
from scheduler_core.operations.lookup import job_ref, slot_tests
from scheduler_core.pools.widening import whole_slots, widening

_OWNER = re.compile(r"[^\W\d][\w.@$-]*")
#: condor_q's own tests: its -run takes in jobs that are sending their output, or suspended.
_STATES = {
    "idle": "JobStatus == 1",
    "running": "JobStatus == 2 || JobStatus == 6 || JobStatus == 7",
    "held": "JobStatus == 5",
}


def _selection(run: Invocation, *conditions: str) -> tuple[list[JobRef] | None, Expr | None]:
    """Select as condor_q does: any of the named jobs and owners, and all of the conditions."""
    owners = [word for word in run.args.jobs if _OWNER.fullmatch(word)]
    refs = [job_ref(word) for word in run.args.jobs if word not in owners]
    if owners:
        named = [f"{'User' if '@' in each else 'Owner'} == {to_text(each)}" for each in owners]
        conditions, refs = (*conditions, " || ".join([*named, *map(_covered_by, refs)])), []
    typed = run.constraint
    if not conditions:
        return refs or None, typed
    parts = [*conditions, f"{typed}\n"] if typed else conditions
    return refs or None, parse(" && ".join(f"({part})" for part in parts))


def _covered_by(ref: JobRef) -> str:
    tests = [f"ClusterId == {ref.cluster}"]
    if ref.proc is not None:
        tests.append(f"ProcId == {ref.proc}")
    if ref.schedd:
        tests.append(f'split(GlobalJobId, "#")[0] == {to_text(ref.schedd)}')
    return " && ".join(tests)


def _in_order(jobs: Iterable[Job]) -> list[Job]:
    return sorted(jobs, key=lambda job: (job.id.schedd, job.id))


def queue(run: Invocation) -> ExitStatus:
    output = AdOutput(run.args, is_recorded=run.is_past)
    states = [test for flag, test in _STATES.items() if getattr(run.args, flag)]
    listing = run.pool.jobs(*_selection(run, *states), whole=output.needs_whole_jobs)
    jobs = _in_order(listing.jobs)[: run.args.limit]
    if output.is_asked_for:
        output.print(jobs, listing.time)
    else:
        shown = HOLD_COLUMNS if run.args.held else QUEUE_COLUMNS
        streams.print_table(shown, jobs, listing.time)
        cut = f"; {len(jobs):,} shown" if len(jobs) < len(listing.jobs) else ""
        streams.print_line()
        streams.print_line(_totals(listing) + cut + _unanswered_note(listing))
    return streams.report(listing)


def _totals(listing: Listing) -> str:
    statuses = Counter(job.status for job in listing.jobs)
    parts = [f"{count:,} {status.label}" for status, count in sorted(statuses.items())]
    total = pluralize(len(listing.jobs), "job") + (": " + ", ".join(parts) if parts else "")
    if unmade := sum(factory.unmade for factory in listing.factories):
        total += f"; {unmade:,} more not yet made"
    if paused := [str(each.id) for each in listing.factories if each.is_paused and each.unmade]:
        total += f" (paused: {' '.join(paused)})"
    return total


def _unanswered_note(listing: Listing) -> str:
    """Name the schedds that are down, which would otherwise seem to have no jobs."""
    silent = ", ".join(dict.fromkeys(feed.name for feed in listing.failures))
    return f"; no answer from {silent}" if silent else ""


def history(run: Invocation) -> ExitStatus:
    from condor_tui.columns.history import HISTORY_COLUMNS  # Late, so that `queue` starts sooner.

    output = AdOutput(run.args, is_recorded=run.is_past)
    since, until = run.period
    tests = [f"EnteredCurrentStatus >= {since:.0f}"] if run.args.since else []
    tests += [f"EnteredCurrentStatus <= {until:.0f}"] if run.args.until else []
    listing = run.pool.history(*_selection(run, *tests), limit=run.args.limit)
    if output.is_asked_for:
        output.print(listing.jobs, listing.time)
    else:
        streams.print_table(HISTORY_COLUMNS, listing.jobs, listing.time)
    if len(listing.jobs) == run.args.limit == HISTORY_LIMIT:
        streams.print_note(f"These are only the newest {HISTORY_LIMIT:,}; --limit N gives more.")
    return streams.report(listing)


def slots(run: Invocation) -> ExitStatus:
    output, constraint = AdOutput(run.args, is_recorded=run.is_past), run.constraint
    names = [test for name in run.args.machines for test in slot_tests(name)]
    is_chosen = bool(constraint or names)

    def choose(snapshot: Snapshot) -> list[Slot]:
        chosen = [
            slot
            for slot in snapshot.slots
            if not names or any(test(slot) for test in names)
            if constraint is None or holds(constraint, slot.ad, None, snapshot.context)
        ]
        chosen.sort(
            key=lambda it: (natural_order(it.startd), natural_order(it.name.partition("@")[0]))
        )
        return chosen[: run.args.limit]

    def show(snapshot: Snapshot) -> None:
        """Print nothing until all is read, since a slot may turn out to need more."""
        chosen = choose(snapshot)
        if output.is_asked_for:
            if not output.reads:  # They are chosen again, since slots may share a name.
                chosen = choose(replace(snapshot, slots=tuple(whole_slots(run.pool, chosen))))
            output.print(chosen, snapshot.now)
            return
        shown = {slot.startd for slot in chosen}
        draining = [
            (machine.name, machine.is_safe_to_reboot, machine.why_draining(snapshot.now))
            for machine in snapshot.machines
            if machine.is_draining and (machine.name in shown or not is_chosen)
        ]
        streams.print_table(slot_columns(snapshot), chosen, snapshot.now)
        for name, is_safe, why in draining:
            state = "drained: safe" if is_safe else "draining: not yet safe"
            streams.print_line(f"{name} is {state} to reboot; {why}")

    if not output.is_asked_for:
        needs = SLOT_STATES
    elif output.reads or is_chosen or run.args.limit:
        needs = Needs().reading(output.reads)
    else:
        needs = Needs().reading_whole()
    snapshot = run.pool.slots_for(needs.reading([constraint.text] if constraint else []))
    widening(run.pool, snapshot, show)
    return streams.report(snapshot)


def held(run: Invocation) -> ExitStatus:
    listing = run.pool.jobs(*_selection(run, _STATES["held"]), whole=False)
    groups: dict[HoldCause, list[Job]] = defaultdict(list)
    for job in _in_order(listing.jobs):
        groups[hold_cause(job)].append(job)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    if run.args.json:
        streams.print_json([_hold_group(cause, jobs) for cause, jobs in largest_first])
        return streams.report(listing)
    for cause, jobs in largest_first:
        streams.print_line(f"{cause.title} (code {cause.codes}): {pluralize(len(jobs), 'job')}")
        streams.print_table(HOLD_COLUMNS, jobs, listing.time)
        streams.print_line()
    streams.print_line(f"{pluralize(len(listing.jobs), 'job')} held{_unanswered_note(listing)}")
    return streams.report(listing)


def _hold_group(cause: HoldCause, jobs: list[Job]) -> dict[str, object]:
    return {
        "cause": cause.title,
        "code": cause.code,
        "subcode": cause.subcode,
        "jobs": [str(job.id) for job in jobs],
        "owners": dict(Counter(job.owner for job in jobs).most_common()),
        "example": jobs[0].ad.string("HoldReason"),
    }
