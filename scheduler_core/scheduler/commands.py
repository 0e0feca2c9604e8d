"""What the scheduler asks its shell to do, once the step's changes are saved.

A crash may lose a command, so a restart repeats what is outstanding. Each must be safe to repeat.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import ProbeConfig
from scheduler_core.model import JobId
from scheduler_core.scheduler.events import RunId

LOCAL_BACKEND = "local"


@dataclass(frozen=True, slots=True)
class Run:
    """One attempt at a job, as a backend needs to know it."""

    id: RunId
    job: JobId
    #: "local", or the first word of a grid job's GridResource.
    backend: str
    #: The job's whole ad. If it has `ResolvedCmd`, execute that file, with `Cmd` as argv[0].
    ad: ClassAd
    #: The submitter's uid.
    uid: int
    #: The machine's name, or empty for a run that takes no slot.
    machine: str = ""
    slot: str = ""
    #: The values for CUDA_VISIBLE_DEVICES.
    gpus: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class StartRun:
    """Start the run. If its id was ever started, do as for AdoptRun instead."""

    run: Run


@dataclass(frozen=True, slots=True)
class AdoptRun:
    """Find the run after a restart, and answer with RunStarted or RunEnded. Never start it."""

    run: Run


class Signal(StrEnum):
    SUSPEND = "suspend"
    CONTINUE = "continue"
    #: Ask the run to end, with the job's KillSig or SIGTERM.
    VACATE = "vacate"
    #: End a handed-off run as Stopped, but only if it is not executing.
    RECALL = "recall"


@dataclass(frozen=True, slots=True)
class SignalRun:
    run: Run
    signal: Signal


@dataclass(frozen=True, slots=True)
class KillRun:
    """Revoke the id and kill the whole tree, without the worker's help.

    Answer with RunEnded (Exited, if its record shows that it had finished), or with RunSilent if
    that cannot be confirmed. The command is repeated until the run has ended.
    """

    run: Run


@dataclass(frozen=True, slots=True)
class ForgetRun:
    """The run's end is saved, so its record and scratch folder may go.

    This command is not repeated: at a start, remove whatever the Scheduler does not list.
    """

    run: Run


@dataclass(frozen=True, slots=True)
class RestartWorker:
    """The worker is silent, and has no lease left. Kill it and start another."""

    machine: str


@dataclass(frozen=True, slots=True)
class RunProbe:
    """Run the probe, kill it at its timeout, and answer with ProbeFinished."""

    probe: ProbeConfig


Command: TypeAlias = (
    StartRun | AdoptRun | SignalRun | KillRun | ForgetRun | RestartWorker | RunProbe
)
