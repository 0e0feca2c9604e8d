"""A shell for the scheduler in which the clock, the workers and the processes are simulated."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import Job
from scheduler_core.scheduler import commands, events
from scheduler_core.scheduler.commands import Command, Run, Signal
from scheduler_core.scheduler.events import Ending, Event, Exited, RunFailed, RunId, Stopped, Usage
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.step import Host, Instant, RecordKey, Reply, Step


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    """What a simulated process does. `seconds` may be `math.inf`."""

    seconds: float = 1.0
    exit_code: int = 0
    #: How many cores the process keeps busy.
    cpus: float = 1.0
    memory_mb: float = 1.0
    ignores_vacate: bool = False
    #: Ends the run in place of an exit, so that the job is held.
    failure: RunFailed | None = None


@dataclass(slots=True)
class SimulatedProcess:
    run: Run
    behaviour: Behaviour
    #: Monotonic times. `began` moves on by the length of each suspension.
    began: float
    measured: float
    paused: float | None = None
    ending: Ending | None = None
    #: Whether the process has been measured at all.
    is_known: bool = False

    @property
    def ends(self) -> float:
        return math.inf if self.paused is not None else self.began + self.behaviour.seconds

    def usage(self, now: float) -> Usage:
        until = now if self.paused is None else self.paused
        seconds = min(self.behaviour.seconds, until - self.began)
        return Usage(seconds * self.behaviour.cpus, memory_kb=int(self.behaviour.memory_mb * 1024))


class Simulator:
    """Runs the scheduler on a clock that jumps to the next deadline, in whole milliseconds."""

    scheduler_class = Scheduler

    def __init__(
        self,
        config: PoolConfig,
        host: Host,
        start: float,
        behaviour: Callable[[ClassAd], Behaviour],
        seed: int,
        saved: Iterable[tuple[RecordKey, str]] = (),
    ) -> None:
        self.host, self.behaviour = host, behaviour
        self.start, self.elapsed = start, 0.0
        self.scheduler = self.scheduler_class(config, host, self.now, saved, seed=seed)
        self.history: list[Job] = []
        self.processes: dict[RunId, SimulatedProcess] = {}
        #: What each probe prints; one that is missing fails.
        self.probes: dict[str, ClassAd] = {}
        self.load = 0.0
        #: If False, the clock does not stop for the scheduler's timers, which then fire late.
        self.is_punctual = True
        self.inbox: deque[Event] = deque()

    @property
    def now(self) -> Instant:
        return Instant(self.start + self.elapsed, self.elapsed)

    def request(self, event: Event) -> Reply:
        reply = self.feed(event)
        self.settle()
        return reply

    def feed(self, event: Event) -> Reply:
        step = self.scheduler.step(event, self.now)
        self.commit(step)
        for command in step.commands:
            self.carry_out(command)
        return step.reply

    def commit(self, step: Step) -> None:
        self.history += step.finished

    def advance(self, seconds: float) -> None:
        until = self.elapsed + seconds
        self.settle()
        while self.elapsed < until:
            wake = max(self._next_wake(), self.elapsed + 0.001)
            self.elapsed = until if wake >= until else min(until, math.ceil(wake * 1000) / 1000)
            self.settle()

    def settle(self) -> None:
        """Do everything that happens at this instant."""
        self.observe()
        while True:
            deadline = self.scheduler.next_deadline()
            if self.inbox:
                self.feed(self.inbox.popleft())
            elif deadline is not None and deadline <= self.elapsed:
                self.feed(events.Tick())
            else:
                return

    def observe(self) -> None:
        """Do what the workers do: renew leases, measure, and notice exits."""
        now, interval = self.elapsed, self.scheduler.config.usage_interval
        watched: dict[str, list[RunId]] = {name: [] for name in self.scheduler.machine_names()}
        for process in self.alive():
            run = process.run
            watched.setdefault(run.machine, []).append(run.id)
            if process.ends <= now:
                self.end(process, process.behaviour.failure or Exited(process.behaviour.exit_code))
            elif now >= process.measured + interval:
                process.measured, process.is_known = now, True
                self.tell(run.machine, events.RunMeasured(run.id, process.usage(now)))
        for pid, (machine, runs) in enumerate(watched.items(), 1):
            self.tell(machine, events.Heartbeat(machine, pid, runs, self.load))

    def alive(self) -> list[SimulatedProcess]:
        return [process for process in self.processes.values() if process.ending is None]

    def tell(self, machine: str, event: Event) -> None:
        """Queue an event from this machine's worker."""
        self.inbox.append(event)

    def end(self, process: SimulatedProcess, ending: Ending) -> None:
        process.ending = ending
        report = events.RunEnded(process.run.id, ending, process.usage(self.elapsed))
        self.tell(process.run.machine, report)

    def carry_out(self, command: Command) -> None:
        match command:
            case commands.StartRun(run) if run.id not in self.processes:
                now = self.elapsed
                self.processes[run.id] = SimulatedProcess(run, self.behaviour(run.ad), now, now)
                self.tell(run.machine, events.RunStarted(run.id))
            case commands.SignalRun(run, signal) if run.id in self.processes:
                self._signal(self.processes[run.id], signal)
            case commands.KillRun(run):
                ending: Ending = Stopped()
                if process := self.processes.get(run.id):
                    ending = process.ending = process.ending or ending
                self.inbox.append(events.RunEnded(run.id, ending))
            case commands.ForgetRun(run):
                self.processes.pop(run.id, None)
            case commands.RunProbe(probe):
                attributes = self.probes.get(probe.name)
                self.inbox.append(events.ProbeFinished(probe.name, attributes, "it has no output"))

    def _signal(self, process: SimulatedProcess, signal: Signal) -> None:
        if process.ending is not None:
            return
        if signal is Signal.SUSPEND and process.paused is None:
            process.paused = self.elapsed
        elif signal is Signal.CONTINUE and process.paused is not None:
            process.began, process.paused = process.began + self.elapsed - process.paused, None
        elif signal is Signal.VACATE and not process.behaviour.ignores_vacate:
            self.end(process, Stopped())

    def _next_wake(self) -> float:
        """When to stop the clock next: at a deadline, an exit, or a process's first measurement."""
        interval, deadline = self.scheduler.config.usage_interval, self.scheduler.next_deadline()
        wakes = [deadline if deadline is not None and self.is_punctual else math.inf]
        for process in self.alive():
            wakes += process.ends, math.inf if process.is_known else process.measured + interval
        return min(wakes)
