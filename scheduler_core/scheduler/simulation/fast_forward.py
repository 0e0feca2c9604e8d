"""The scheduler run far ahead, with the clock stopping only where that can change a start."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from random import Random

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import JobId
from scheduler_core.scheduler import commands, events
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.simulation.from_snapshot import Record
from scheduler_core.scheduler.simulation.simulator import Behaviour, SimulatedProcess, Simulator
from scheduler_core.scheduler.state.state import WORK_PER_TICK, Unsaved
from scheduler_core.scheduler.step import Host, Reply, Step

_NEVER = 10.0**9
#: The timers that save usage, apply job policy to waiting jobs, and negotiate with no cause.
_CHORES = ("usage", "sweep", "negotiate")
# A periodic check may be late by this part of the time so far, and by so many seconds at the most.
_LATENESS, _MOST_LATENESS = 0.01, 60
# About how many microseconds each takes.
_PER_SAVED_JOB, _PER_STEP, _PER_RUN, _PER_COMMAND = 30, 30, 2, 250
_PER_TICK, _PER_AUTOCLUSTER, _PER_REVIEW, _PER_CHECK = 300, 25, 150, 50


class _HurriedScheduler(Scheduler):
    """It saves nothing, and counts its work."""

    work = 0

    def skip_chores(self) -> None:
        for purpose in _CHORES:
            # A timer that is set is not set again.
            self._state.timers.set(purpose, None, math.inf, lambda _state, _subject: None)

    def space_checks(self, seconds: float) -> None:
        """Negotiate for time's sake, and apply policy, no more often than this."""
        config = self._state.config
        if seconds > min(config.negotiation_interval, config.policy_interval):
            self._state.config = replace(
                config,
                negotiation_interval=max(config.negotiation_interval, seconds),
                policy_interval=max(config.policy_interval, seconds),
            )

    def note_overtaken(self, job: JobId) -> None:
        """Take it that smaller jobs have gone before this one for as long as they may."""
        if autocluster := self._state.jobs[job].autocluster:
            autocluster.overtaken_since = -math.inf

    def _handle(self, event: events.Event) -> Reply:
        state, autoclusters = self._state, self._state.autoclusters
        unreviewed = len(autoclusters.fresh) + len(autoclusters.stale)
        was_checking = state.timers.has("runs", None)
        reply = super()._handle(event)
        state.unsaved = Unsaved()
        self.work += _PER_STEP + _PER_RUN * len(state.runs) + _PER_COMMAND * len(state.out.commands)
        if isinstance(event, events.Tick):
            each = _PER_AUTOCLUSTER + _PER_RUN * len(state.runs) * state.config.preemption
            self.work += _PER_TICK + each * min(WORK_PER_TICK, len(autoclusters))
            self.work += _PER_REVIEW * min(WORK_PER_TICK, unreviewed * len(state.machines))
            if was_checking and not state.timers.has("runs", None):
                self.work += _PER_CHECK * len(state.runs)
        return reply


class FastForward(Simulator):
    """`seconds` has how long each run of a job takes, and `remaining` what is left of saved ones.

    No process is measured, no lease ends, and each probe goes on printing what `probes` has.
    """

    scheduler_class = _HurriedScheduler
    scheduler: _HurriedScheduler

    def __init__(
        self,
        config: PoolConfig,
        host: Host,
        start: float,
        saved: Iterable[Record],
        *,
        seed: int,
        seconds: Mapping[JobId, float],
        remaining: Mapping[JobId, float],
        probes: Mapping[str, ClassAd],
    ) -> None:
        rare = {name: replace(each, period=_NEVER) for name, each in config.probes.items()}
        config = replace(config, lease=_NEVER, usage_interval=_NEVER, probes=rare, routes={})
        super().__init__(config, host, start, lambda _: Behaviour(), seed, saved)
        self.seconds, self.probes = dict(seconds), dict(probes)
        #: When each job first started.
        self.starts: dict[JobId, float] = {}
        # Checks fall at other moments for each seed, so that their lateness shows as doubt.
        self._spacing = Random(seed).uniform(0.5, 1)
        self.scheduler.skip_chores()
        self.scheduler.work += _PER_SAVED_JOB * self.scheduler.job_count
        for run in self.scheduler.runs():
            self.processes[run.id] = SimulatedProcess(
                run, Behaviour(seconds=remaining[run.job]), 0, 0
            )
        self.feed(events.Reschedule())
        for name, attributes in probes.items():
            self.feed(events.ProbeFinished(name, attributes, ""))

    def commit(self, step: Step) -> None:
        """No history is kept."""

    def carry_out(self, command: commands.Command) -> None:
        if isinstance(command, commands.StartRun):
            job = command.run.job
            self.starts.setdefault(job, self.now.wall)
            self.behaviour = lambda _: Behaviour(seconds=self.seconds[job])
        super().carry_out(command)

    def next_change(self) -> float:
        """The seconds until a run ends or a timer is due; inf if the pool is at rest."""
        self.scheduler.space_checks(self._spacing * min(self.elapsed * _LATENESS, _MOST_LATENESS))
        wake = self._next_wake()
        return math.inf if wake >= _NEVER else max(0.001, wake - self.elapsed)

    def jump(self, seconds: float) -> None:
        """Move the clock on by no more than `next_change`."""
        self.elapsed += seconds
        self.settle()
