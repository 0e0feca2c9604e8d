"""The preview of a reconfig or a restart."""

from collections.abc import Sequence
from typing import NamedTuple

from condor_tui.columns.column import Column, member
from condor_tui.common.styled_text import Line
from condor_tui.previews.preview import Preview, consequences
from scheduler_core.condor_cli.daemon_address import NoSuchDaemon
from scheduler_core.diagnosis.daemon_list import DaemonStatus
from scheduler_core.model import Outcome, Result, Slot
from scheduler_core.model.actions import Reconfig, Restart
from scheduler_core.model.daemon import DaemonKind
from scheduler_core.model.units import pluralize
from scheduler_core.operations.daemons import read_daemons
from scheduler_core.operations.drain_plan import plan_drain
from scheduler_core.pools import Pool, Unreachable
from scheduler_core.pools.condor.daemon_control import daemon_meant


class Touched(NamedTuple):
    typed: str
    daemon: DaemonStatus
    #: The busy slots that the action would stop.
    slots: Sequence[Slot]


def preview_daemons(
    pool: Pool, action: Reconfig | Restart, names: Sequence[str]
) -> tuple[Preview, list[Result]]:
    """Also gives a result for each name that is left out."""
    snapshot, listed = read_daemons(pool)
    for feed in (feed for feed in snapshot.failures if feed.schedd is None):
        raise Unreachable(f"{feed.name}: {feed.problem}")
    if snapshot.daemons is None and pool.info.is_live:
        raise Unreachable("; ".join(snapshot.warnings) or "the daemons' ads were not read")
    of_kind = {
        each.id.name: each for each in listed if each.id.kind is action.kind and each.id.name
    }
    busy = [slot for slot in snapshot.slots if slot.is_busy]

    def slots_of(daemon: DaemonStatus) -> list[Slot]:
        if action.kind is DaemonKind.MASTER:
            return [slot for slot in busy if slot.machine == daemon.ad.string("Machine")]
        return [slot for slot in busy if slot.startd == daemon.id.name]

    touched, skipped = [], []
    for name in names:
        try:
            daemon = of_kind[daemon_meant(action, name, of_kind)]
            touched.append(Touched(name, daemon, slots_of(daemon)))
        except NoSuchDaemon as error:
            skipped.append(Result(name, Outcome.NOT_FOUND, str(error)))
    others: list[Line] = []
    if isinstance(action, Restart):
        refusals = {each.typed: _obstacle(pool, action, each) for each in touched}
        skipped += [Result(name, Outcome.WRONG_STATE, why) for name, why in refusals.items() if why]
        touched = [each for each in touched if not refusals[each.typed]]
        others = _with_its_master(action, touched, listed)
    has_jobs = isinstance(action, Restart) and action.kind_has_jobs
    jobs = Column[Touched]("JOBS", lambda it, _: pluralize(len(it.slots), "job"), is_numeric=True)
    verdict = Column("NOW", member("daemon.headline"), 200, 20)
    lines = consequences(action, sum(len(each.slots) for each in touched))
    preview = Preview(
        question=action.question(pluralize(len(touched), "machine")),
        lines=[*lines, *others, *(f"{each.subject}: {each.message}" for each in skipped)],
        columns=[Column("NAME", member("daemon.id.name"), 48), *[jobs] * has_jobs, verdict],
        items=touched,
        act=(lambda _: pool.perform(action, [each.typed for each in touched])) if touched else None,
    )
    return preview, skipped


def _obstacle(pool: Pool, action: Restart, touched: Touched) -> str:
    """Why the restart would be refused; empty if nothing is known against it."""
    if not touched.daemon.is_running:
        return f"the {touched.daemon.id} is not running"
    if action.evict or not (action.kind_has_jobs and touched.slots):
        return ""
    plan = plan_drain(pool, sorted({slot.startd for slot in touched.slots}))
    return next(filter(None, (it.obstacle for it in plan.machines)), "").replace("drain", "restart")


def _with_its_master(
    action: Restart, touched: Sequence[Touched], listed: Sequence[DaemonStatus]
) -> list[Line]:
    """What follows from the restart of the other daemons on these masters' machines."""
    masters = (each.daemon for each in touched if action.kind is DaemonKind.MASTER)
    hosts = {each.ad.string("Machine") for each in masters}
    kinds = sorted({each.id.kind for each in listed if each.ad.string("Machine") in hosts})
    lines: list[Line] = [each.effect(0) for each in map(Restart, kinds) if not each.kind_has_jobs]
    if DaemonKind.SCHEDD in kinds and not action.evict:
        lines.append("So it is refused while a local job runs, unless you evict.")
    return lines
