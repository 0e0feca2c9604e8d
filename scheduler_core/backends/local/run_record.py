"""A run's folder: the proof on disk that it started at most once, and of how it ended.

The daemon makes the folder before it asks for the run, and removes it once the end is in the
database. Whoever creates the claim in it first, the supervisor or a revocation, decides whether
the run starts; with the folder gone, nobody can claim it any more.
"""

import json
import os
import shutil
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from scheduler_core.backends.local.processes import ProcessId, boot_id, identify, is_alive
from scheduler_core.policy.hold_codes import HoldCode

_REVOKED = "revoked"


class ExitKind(StrEnum):
    EXITED = "exited"
    SIGNALLED = "signalled"
    #: We stopped the run, or the machine did as it shut down.
    STOPPED = "stopped"
    #: The run could not be started, or its files could not be moved.
    FAILED = "failed"


class RunUsage(NamedTuple):
    user_cpu: float = 0
    system_cpu: float = 0
    memory_kb: int = 0


class RunFailure(NamedTuple):
    hold_code: int
    errno: int
    reason: str


class RunExit(NamedTuple):
    ending: ExitKind
    at: float
    usage: RunUsage
    #: The exit code, or the signal's number.
    number: int = 0
    failure: RunFailure | None = None

    @property
    def has_undelivered_output(self) -> bool:
        """Whether scratch has the only copy of the output, and so stays until ForgetRun."""
        return self.failure is not None and self.failure.hold_code == HoldCode.OUTPUT_TRANSFER


class SupervisorCommand(StrEnum):
    """What a supervisor can be told."""

    SUSPEND = "suspend"
    CONTINUE = "continue"
    VACATE = "vacate"


class RunRecord:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def prepare(self, scratch: str, uid: int) -> None:
        """Make the run's folder. Safe to repeat: the first name for the scratch folder stands."""
        os.makedirs(self.folder, 0o700, exist_ok=True)
        with suppress(FileExistsError):
            os.mkfifo(f"{self.folder}/orders", 0o600)
        with suppress(FileExistsError):
            self._note("scratch", f"{uid} {scratch}")

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def claim(self) -> bool:
        """Name this process as the run's supervisor, unless the run has had one or is revoked."""
        try:
            self._note("claim", _describe(identify(os.getpid())))
        except (FileExistsError, FileNotFoundError):
            return False
        return True

    def revoke(self) -> None:
        """Make sure that the run never starts, if it has not yet."""
        os.makedirs(self.folder, 0o700, exist_ok=True)
        with suppress(FileExistsError):
            self._note("claim", _REVOKED)

    def note_job(self, job: ProcessId) -> None:
        """Note the job's process. After a checkpoint, a new one takes its place."""
        self._note("next-job", _describe(job))
        os.replace(f"{self.folder}/next-job", f"{self.folder}/job")

    def note_cgroup(self, folder: str) -> None:
        with suppress(FileExistsError):
            self._note("cgroup", folder)

    def note_disk(self, kilobytes: int) -> None:
        self._note("disk", str(kilobytes))

    @property
    def disk_kb(self) -> int:
        return int(self._read_note("disk") or 0)

    @property
    def cgroup(self) -> str:
        return self._read_note("cgroup")

    @property
    def executing_since(self) -> int:
        """When the job's program was last executed, or 0."""
        with suppress(OSError):
            return int(os.lstat(f"{self.folder}/job").st_mtime)
        return 0

    @property
    def scratch(self) -> str:
        return self._read_note("scratch").partition(" ")[2]

    @property
    def scratch_owner(self) -> int:
        return int(self._read_note("scratch").partition(" ")[0])

    @property
    def is_claimed(self) -> bool:
        return bool(self._read_note("claim"))

    @property
    def supervisor(self) -> ProcessId | None:
        """The supervisor, or None if there never was one or the machine has restarted since."""
        return self._process("claim")

    @property
    def is_supervised(self) -> bool:
        supervisor = self.supervisor
        return supervisor is not None and is_alive(supervisor)

    @property
    def job(self) -> ProcessId | None:
        return self._process("job")

    @property
    def has_executed(self) -> bool:
        return bool(self._read_note("job"))

    def write_exit(self, end: RunExit) -> None:
        with open(f"{self.folder}/exit", "wb") as file:
            file.write(json.dumps(end).encode())
            file.flush()
            os.fdatasync(file)

    def read_exit(self) -> RunExit | None:
        try:
            with open(f"{self.folder}/exit") as file:
                ending, at, usage, number, failure = json.load(file)
        except (FileNotFoundError, ValueError):
            # Half a JSON array never parses, so one that is still being written reads as absent.
            return None
        failure = failure and RunFailure(*failure)
        return RunExit(ExitKind(ending), at, RunUsage(*usage), number, failure)

    def open_commands(self) -> int:
        # Open both ends, so that neither a read nor a write ever finds the pipe closed.
        return os.open(f"{self.folder}/orders", os.O_RDWR | os.O_NONBLOCK)

    def send(self, command: SupervisorCommand, signal_number: int = 0) -> None:
        with suppress(FileNotFoundError), open(self.open_commands(), "wb", buffering=0) as pipe:
            pipe.write(f"{command} {signal_number}\n".encode())

    def _note(self, name: str, text: str) -> None:
        # A symbolic link is created exclusively, and together with its text, in one step.
        os.symlink(text, f"{self.folder}/{name}")

    def _read_note(self, name: str) -> str:
        try:
            return os.readlink(f"{self.folder}/{name}")
        except OSError:
            return ""

    def _process(self, name: str) -> ProcessId | None:
        *process, boot = self._read_note(name).split(" ")
        return ProcessId(*map(int, process)) if boot == boot_id() else None


def _describe(process: ProcessId) -> str:
    return f"{process.pid} {process.start_tick} {boot_id()}"
