"""The preview of a drain."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from condor_tui.columns.formats import since
from condor_tui.columns.slots import has_several_schedds, job_text, machine_state
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.preview import Preview, consequences, pair_columns, warning_lines
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.model import Drain
from scheduler_core.model.units import pluralize
from scheduler_core.operations.drain_plan import DrainPlan, MachinePlan
from scheduler_core.operations.rolling_drain import RollingDrain
from scheduler_core.policy.retirement import KEEP_JOBS_LINE
from scheduler_core.pools import Pool

HOW_TO_KEEP_JOBS = (
    "With this line in its configuration, a busy startd's drain can be cancelled at once:",
    KEEP_JOBS_LINE,
)
_IDS_SHOWN = 20


def preview_drain(
    pool: Pool,
    action: Drain,
    plan: DrainPlan,
    at_most: int | None,
    empty_times: Callable[[], Mapping[str, Estimate | None]],
) -> Preview:
    names = [each.machine.name for each in plan.machines]
    drained = [each for each in plan.machines if action.evict or not each.obstacle]
    lines = consequences(action, sum(len(each.machine.busy_slots) for each in drained))
    if action.reason:
        lines.append(f"Reason: {action.reason}")
    if at_most:
        lines.append(f"At most {at_most:,} at a time; the next begins when one has emptied.")
    lines += warning_lines(_warnings(action, plan, drained))
    if not action.evict and any(each.shuts_down for each in drained):
        lines += [[(line, "muted")] for line in HOW_TO_KEEP_JOBS]
    # A machine that waits for its turn goes on taking jobs, whose ends cannot be known.
    waits_for_all = not action.evict and len(names) <= (at_most or len(names))
    awaited = [each.machine.name for each in drained if waits_for_all and _waits(action, each)]
    times = empty_times() if awaited else {}
    empty = {name: _when_empty(times.get(name), plan.snapshot.now) for name in awaited}
    preview = Preview(
        question=action.question(pluralize(len(names), "machine")),
        lines=lines,
        columns=pair_columns("MACHINE OR JOB", "", 300),
        items=list(_rows(action, plan, empty)),
        act=(lambda _: pool.perform(action, names)) if names else None,
    )
    if not (at_most and names):
        return preview
    rolling = RollingDrain(pool, action, names, at_most)
    return replace(preview, act=lambda _: rolling.run(), rolling=rolling)


def _waits(action: Drain, plan: MachinePlan) -> bool:
    """Whether this drain would wait for running jobs. One that is under way may have a deadline."""
    busy = plan.machine.busy_slots
    is_running = bool(busy) and all(slot.activity != "Suspended" for slot in busy)
    return is_running and not plan.ruled_out(action)


def _when_empty(estimate: Estimate | None, now: float) -> str:
    return f"probably empty {estimate.phrase(now)}" if estimate else "time to empty not known"


def _warnings(action: Drain, plan: DrainPlan, drained: list[MachinePlan]) -> Iterator[str]:
    if idle := len(plan.left_without_machine):
        yield f"{pluralize(idle, 'idle job')} would be left with no machine."
    for feed in plan.failures:
        yield f"Jobs may be missing here: {feed.name}: {feed.problem}"
    if action.evict:
        return
    if count := sum(each.shuts_down for each in drained):
        yield f"{pluralize(count, 'startd')} will exit after the last job; a cancel waits for that."
    slots = (slot for each in drained for slot in each.machine.busy_slots)
    if suspended := sum(slot.activity == "Suspended" for slot in slots):
        yield f"{pluralize(suspended, 'suspended job')} may be continued, so as to finish."
    if unread := sum(each.unread_jobs for each in drained):
        yield f"{pluralize(unread, 'running job')} could not be checked for MaxJobRetirementTime."


def _rows(action: Drain, plan: DrainPlan, empty: Mapping[str, str]) -> Iterator[tuple[str, Line]]:
    now, with_schedd = plan.snapshot.now, has_several_schedds(plan.snapshot)
    for each in plan.machines:
        machine, ruled_out = each.machine, each.ruled_out(action)
        if ruled_out and not ruled_out.outcome.succeeded:
            yield machine.name, [(f"– skipped: {ruled_out.message}", "bad")]
            continue
        way = "its startd will exit" if each.shuts_down and not action.evict else ""
        yield machine.name, joined([machine_state(machine), machine.why_draining(now) or way])
        if machine.name in empty:
            yield "", [(empty[machine.name], "strong")]
        for slot in machine.busy_slots:
            fate: Line = [("evicted", "warning")] if action.evict else "waited for"
            age = since(slot.ad.number("JobStart"), now)
            facts = [fate, slot.ad.string("RemoteUser").partition("@")[0], age and f"has run {age}"]
            yield f"  {job_text(slot, with_schedd=with_schedd)}", joined(facts)
    for missing in plan.not_found:
        yield str(missing.subject), [(f"– skipped: {missing.message}", "bad")]
    for _, group in groupby(plan.left_without_machine, lambda job: (job.id.schedd, job.id.cluster)):
        first, *others = group
        ids = join_names((str(job.id) for job in others), _IDS_SHOWN)
        more = f"as are {ids}" if others else ""
        yield (
            str(first.id),
            joined([[("idle, left with no machine", "warning")], first.owner, more]),
        )
