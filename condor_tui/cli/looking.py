"""The commands that list: queue, slots, holds and history."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable

from condor_tui import columns
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import Exit, print_json, print_table, report, say
from condor_tui.text import visible
from scheduler_core.classad import ClassAd, holds, parse, write_ads
from scheduler_core.diagnosis.holds import HoldCause, hold_cause
from scheduler_core.model import Job, JobStatus, Listing
from scheduler_core.model.units import counted, natural_order


def _wants_ads(run: Invocation) -> bool:
    return bool(run.args.json or run.args.long)


def print_ads(ads: Iterable[ClassAd], *, as_json: bool) -> None:
    pieces = write_ads(ads, "json" if as_json else "long")
    if not as_json and sys.stdout.isatty():
        pieces = (visible(piece, keep_lines=True) for piece in pieces)
    sys.stdout.writelines(pieces)


def _in_order(jobs: Iterable[Job]) -> list[Job]:
    return sorted(jobs, key=lambda job: (job.id.schedd, job.id))


def queue(run: Invocation) -> Exit:
    listing = run.pool.jobs(run.refs, run.constraint, whole=_wants_ads(run))
    jobs = _in_order(listing.jobs)
    if _wants_ads(run):
        print_ads((job.ad for job in jobs), as_json=run.args.json)
    else:
        print_table(columns.QUEUE_COLUMNS, jobs, listing.time)
        say()
        say(_totals(listing) + _caveat(listing))
    return report(listing)


def _totals(listing: Listing) -> str:
    statuses = Counter(job.status for job in listing.jobs)
    parts = [f"{count:,} {status.label}" for status, count in sorted(statuses.items())]
    total = counted(len(listing.jobs), "job") + (": " + ", ".join(parts) if parts else "")
    if unmade := sum(factory.unmade for factory in listing.factories):
        total += f"; {unmade:,} more not yet made"
    if paused := [str(each.id) for each in listing.factories if each.is_paused and each.unmade]:
        total += f" (paused: {' '.join(paused)})"
    return total


def _caveat(listing: Listing) -> str:
    """Without it, a schedd that is down would pass for one with no jobs."""
    silent = ", ".join(dict.fromkeys(feed.name for feed in listing.failures))
    return f"; no answer from {silent}" if silent else ""


def history(run: Invocation) -> Exit:
    listing = run.pool.history(run.refs, run.constraint, limit=run.args.limit)
    if _wants_ads(run):
        print_ads((job.ad for job in listing.jobs), as_json=run.args.json)
    else:
        print_table(columns.HISTORY_COLUMNS, listing.jobs, listing.time)
    return report(listing)


def slots(run: Invocation) -> Exit:
    constraint = run.constraint
    snapshot = run.pool.slots()
    chosen = [
        slot
        for slot in snapshot.slots
        if constraint is None or holds(constraint, slot.ad, None, snapshot.context)
    ]
    chosen.sort(
        key=lambda slot: (natural_order(slot.startd), natural_order(slot.name.partition("@")[0]))
    )
    if _wants_ads(run):
        print_ads((slot.ad for slot in chosen), as_json=run.args.json)
        return report(snapshot)
    print_table(columns.SLOT_COLUMNS, chosen, snapshot.now)
    shown = {slot.startd for slot in chosen}
    for machine in snapshot.machines:
        if machine.is_draining and (constraint is None or machine.name in shown):
            state = "drained: safe" if machine.is_safe_to_reboot else "draining: not yet safe"
            say(f"{machine.name} is {state} to reboot")
    return report(snapshot)


def held(run: Invocation) -> Exit:
    wanted = f"JobStatus == {JobStatus.HELD.value}"
    constraint = parse(f"{wanted} && ({run.constraint}\n)" if run.constraint else wanted)
    listing = run.pool.jobs(run.refs, constraint, whole=False)
    groups: dict[HoldCause, list[Job]] = defaultdict(list)
    for job in _in_order(listing.jobs):
        groups[hold_cause(job)].append(job)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    if run.args.json:
        print_json([_hold_group(cause, jobs) for cause, jobs in largest_first])
        return report(listing)
    for cause, jobs in largest_first:
        say(f"{cause.title} (code {cause.codes}): {counted(len(jobs), 'job')}")
        print_table(columns.HOLD_COLUMNS, jobs, listing.time)
        say()
    say(f"{counted(len(listing.jobs), 'job')} held{_caveat(listing)}")
    return report(listing)


def _hold_group(cause: HoldCause, jobs: list[Job]) -> dict[str, object]:
    return {
        "cause": cause.title,
        "code": cause.code,
        "subcode": cause.subcode,
        "jobs": [str(job.id) for job in jobs],
        "owners": dict(Counter(job.owner for job in jobs).most_common()),
        "example": jobs[0].ad.string("HoldReason"),
    }
