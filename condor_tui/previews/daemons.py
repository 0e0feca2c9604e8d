"""The preview of a reconfig or a restart."""

from collections.abc import Sequence
from typing import NamedTuple

from condor_tui.columns.column import Column, member
from condor_tui.previews.preview import Preview, consequences
from scheduler_core.condor_cli.daemon_address import NoSuchDaemon
from scheduler_core.diagnosis.daemon_list import DaemonStatus
from scheduler_core.model import Outcome, Result
from scheduler_core.model.actions import Reconfig, Restart
from scheduler_core.model.daemon import DaemonKind
from scheduler_core.model.units import pluralize
from scheduler_core.operations.daemons import read_daemons
from scheduler_core.pools import Pool, Unreachable
from scheduler_core.pools.condor.daemon_control import daemon_meant


class Touched(NamedTuple):
    typed: str
    daemon: DaemonStatus
    #: The jobs that run on the slots which the action would stop.
    running: int


def preview_daemons(
    pool: Pool, action: Reconfig | Restart, names: Sequence[str]
) -> tuple[Preview, list[Result]]:
    """Also gives the names that fit no daemon."""
    snapshot, listed = read_daemons(pool)
    for feed in (feed for feed in snapshot.failures if feed.schedd is None):
        raise Unreachable(f"{feed.name}: {feed.problem}")
    if snapshot.daemons is None and pool.info.is_live:
        raise Unreachable("; ".join(snapshot.warnings) or "the daemons' ads were not read")
    of_kind = {
        each.id.name: each for each in listed if each.id.kind is action.kind and each.id.name
    }
    busy = [slot for slot in snapshot.slots if slot.is_busy]

    def running_on(daemon: DaemonStatus) -> int:
        if action.kind is DaemonKind.MASTER:
            return sum(slot.machine == daemon.ad.string("Machine") for slot in busy)
        return sum(slot.startd == daemon.id.name for slot in busy)

    touched, not_found = [], []
    for name in names:
        try:
            daemon = of_kind[daemon_meant(action.kind, name, of_kind)]
            touched.append(Touched(name, daemon, running_on(daemon)))
        except NoSuchDaemon as error:
            not_found.append(Result(name, Outcome.NOT_FOUND, str(error)))
    has_jobs = isinstance(action, Restart) and action.kind_has_jobs
    jobs = Column[Touched]("JOBS", lambda it, _: pluralize(it.running, "job"), is_numeric=True)
    verdict = Column("NOW", member("daemon.headline"), 200, 20)
    lines = consequences(action, sum(each.running for each in touched))
    preview = Preview(
        question=action.question(pluralize(len(touched), "machine")),
        lines=[*lines, *(f"{each.subject}: {each.message}" for each in not_found)],
        columns=[Column("NAME", member("daemon.id.name"), 48), *[jobs] * has_jobs, verdict],
        items=touched,
        act=(lambda _: pool.perform(action, [each.typed for each in touched])) if touched else None,
    )
    return preview, not_found
