"""A whole pool in memory, on a clock that moves only when told to."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.files.platform import platform_attributes
from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.make_jobs import expand_submit
from scheduler_core.model import Job, JobAction, JobId, MachineAction, Result, Slot, Snapshot
from scheduler_core.scheduler import events
from scheduler_core.scheduler.events import Caller, NewCluster
from scheduler_core.scheduler.simulation.simulator import Behaviour, Simulator
from scheduler_core.scheduler.step import Host, Refusal, Reply, Submitted
from scheduler_core.wire.messages import expect, read_ad

_ADMIN = Caller("admin", 1000, is_admin=True)
_A_MONDAY_NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)


def sleep_or_brief(ad: ClassAd) -> Behaviour:
    """`sleep N` takes N seconds and no CPU. Any other job computes for a second."""
    program, _, argument = Job.of(ad).command.partition(" ")
    if program == "sleep" and argument.replace(".", "", 1).isdecimal():
        return Behaviour(seconds=float(argument), cpus=0)
    return Behaviour()


class VirtualPool:
    """The daemon's own scheduler, with simulated processes. Nothing is run or written.

    `config` is the text of a pool.toml. `behaviour` says what each run of a job does. Bad input
    raises ValueError, and what a user may not do raises PermissionError.
    """

    def __init__(
        self,
        config: str = "",
        *,
        start: datetime = _A_MONDAY_NOON,
        behaviour: Callable[[ClassAd], Behaviour] = sleep_or_brief,
        seed: int = 0,
    ) -> None:
        if start.tzinfo is None:
            raise ValueError("start needs a time zone")
        platform = ClassAd(platform_attributes())
        host = Host(cpus=8, memory_mb=32 * 1024, zone=start.tzinfo, attributes=platform)
        policy = parse_pool_config(config, folder=Path.cwd())
        self._simulator = Simulator(policy, host, start.timestamp(), behaviour, seed)

    @property
    def now(self) -> float:
        """The virtual clock, in Unix time."""
        return self._simulator.now.wall

    def advance(self, seconds: float) -> None:
        if not 0 <= seconds < math.inf:
            raise ValueError(f"the clock cannot advance by {seconds} seconds")
        self._simulator.advance(seconds)

    def submit(self, text: str, *, user: str = "user") -> list[JobId]:
        """Submit the text of a submit file. Jobs that can start do so at once."""
        return expect(self._request(submission(self._simulator, text, user)), Submitted).ids

    def act(
        self, action: JobAction, ids: Sequence[JobId], *, user: str | None = None
    ) -> list[Result]:
        """Act on jobs as `user`, or as an admin if there is none."""
        return expect(self._request(events.ActOnJobs(_caller(user), action, ids)), list)

    def act_on_machines(self, action: MachineAction, names: Sequence[str]) -> list[Result]:
        return expect(self._request(events.ActOnMachines(_ADMIN, action, names)), list)

    def reconfigure(self, config: str) -> None:
        self._request(events.Reconfigure(parse_pool_config(config, folder=Path.cwd())))

    def set_probe(self, name: str, attributes: Mapping[str, Storable] | None) -> None:
        """What this probe of pool.toml prints from its next run on. With None, it fails."""
        if name not in self._simulator.scheduler.config.probes:
            raise ValueError(f"there is no probe {name!r}")
        self._simulator.probes.pop(name, None)
        if attributes is not None:
            self._simulator.probes[name] = ClassAd(attributes)

    def snapshot(self) -> Snapshot:
        return snapshot_of(self._simulator)

    def history(self) -> list[Job]:
        """The jobs that have left the queue, newest first."""
        return self._simulator.history[::-1]

    def _request(self, event: events.Event) -> Reply:
        reply = self._simulator.request(event)
        if isinstance(reply, Refusal):
            raise (PermissionError if reply.is_denied else ValueError)(reply.message)
        return reply


def submission(simulator: Simulator, text: str, user: str) -> events.Submit:
    """The request for the text of a submit file, with its cluster numbers reserved."""
    caller = _caller(user)

    def reserve() -> int:
        return expect(simulator.feed(events.ReserveCluster(caller)), int)

    submitter = Submitter(now=int(simulator.now.wall), name=user)
    expanded = expand_submit(text, submitter=submitter, next_cluster=reserve)
    clusters = [
        NewCluster(read_ad(each.common), list(map(read_ad, each.jobs)), each.number)
        for each in expanded.clusters()
    ]
    commands = {ad.string("Cmd") for each in clusters for ad in (each.common, *each.jobs)}
    resolved = {command: str(Path(command).resolve()) for command in commands}
    return events.Submit(caller, clusters, resolved)


def snapshot_of(simulator: Simulator) -> Snapshot:
    simulator.settle()
    scheduler = simulator.scheduler
    return Snapshot(
        now=simulator.now.wall,
        jobs=tuple(Job(view.id, view.ad) for view in scheduler.jobs(_ADMIN)),
        slots=tuple(map(Slot.of, scheduler.slots())),
        users=tuple(scheduler.users()),
        settings=scheduler.settings(),
    )


def _caller(user: str | None) -> Caller:
    return _ADMIN if user is None else Caller(user, _ADMIN.uid)
