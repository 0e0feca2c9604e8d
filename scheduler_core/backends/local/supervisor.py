"""The small process that owns one run. It outlives the worker and the daemon.

It keeps the daemon's privileges, so that a job of another user can neither kill it nor forge its
record, and it leaves all work on another user's files to children.
"""

import json
import os
import resource
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from scheduler_core.backends.as_user import become
from scheduler_core.backends.local import processes, sandbox, scratch
from scheduler_core.backends.local.cgroups import Cgroup
from scheduler_core.backends.local.launch import Launch, StepFailed, failing_as
from scheduler_core.backends.local.run_record import (
    ExitKind,
    RunExit,
    RunFailure,
    RunRecord,
    RunUsage,
    SupervisorCommand,
)
from scheduler_core.backends.local.transfer import files
from scheduler_core.backends.local.transfer.checkpoints import save_checkpoint
from scheduler_core.policy.hold_codes import OVER_MEMORY, HoldCode

_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
#: The exit codes of a death by such a signal, or of a shell's report of one.
_ENDS_BY_SHUTDOWN = {code for number in _SHUTDOWN_SIGNALS for code in (-number, 128 + number)}
_SHUTDOWN_GRACE = 0.2
_FULL_DISK_RETRY = 1


class _Stopped(Exception):
    """The run was told to stop before its program had ended."""


class Supervisor:
    def __init__(self, record: RunRecord, launch: Launch, on_start: Callable[[], None]) -> None:
        self._record, self._launch, self._on_start = record, launch, on_start
        self._commands = record.open_commands()
        self._descendants = partial(processes.living_descendants, processes.identify(os.getpid()))
        #: The step under way, and its wait status once it has ended.
        self._child = 0
        self._status: int | None = None
        self._is_executing = self._is_stopping = self._has_exited = False
        self._cgroup = Cgroup(record.cgroup) if record.cgroup else None
        #: What the job's processes that have ended used.
        self._usage = RunUsage()
        self._signals, self._signal_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def run(self) -> None:
        processes.adopt_orphans()
        signal.set_wakeup_fd(self._signal_writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_SHUTDOWN_SIGNALS):
            signal.signal(number, lambda *_: None)
        if not self._record.claim():
            return
        try:
            code = self._run_job()
            end = self._exit(ExitKind.EXITED if code >= 0 else ExitKind.SIGNALLED, abs(code))
        except _Stopped:
            end = self._exit(ExitKind.STOPPED)
        except StepFailed as failed:
            end = self._exit(ExitKind.FAILED, failure=failed.failure)
        self._save(end)
        if self._cgroup:
            self._cgroup.remove()
        if not end.has_undelivered_output:
            self._remove_scratch()

    def _run_job(self) -> int:
        launch, transfer, container = (
            self._launch,
            self._launch["transfer"],
            self._launch["container"],
        )
        manifest, is_set_up = {}, bool(transfer or container)
        if container:
            sandbox.load_container_code()
        if is_set_up:
            manifest, image = self._step(partial(sandbox.set_up, launch))
            if container:
                container["image"] = image
        while True:
            code = self._execute(is_set_up=is_set_up)
            was_stopped, is_set_up, launch["appends"] = self._is_stopping, True, True
            has_checkpointed = self._checkpoint(code, manifest)
            if was_stopped or (has_checkpointed and self._is_stopping):
                raise _Stopped
            if not has_checkpointed:
                break
        if transfer and transfer["success_code"] in (None, code):
            try:
                self._step(partial(files.transfer_output, launch, transfer, manifest))
            except StepFailed as failed:
                # Whatever the cause, this code is what keeps the results.
                failure = failed.failure._replace(hold_code=HoldCode.OUTPUT_TRANSFER)
                raise StepFailed(failure) from None
        return code

    def _execute(self, *, is_set_up: bool) -> int:
        """Run the job's program once. Negative codes are signals."""
        launch, cgroup, self._has_exited = self._launch, self._cgroup, False
        if sandbox.can_spawn(launch) and not cgroup:
            self._child, self._status = sandbox.spawn(launch, is_set_up=is_set_up), None
        else:
            execute = partial(sandbox.execute, launch, is_set_up=is_set_up)
            self._begin(execute, cgroup.enter if cgroup else None)
        if self._is_stopping:
            self._finish()
            raise _Stopped
        self._is_executing = True
        with suppress(OSError):  # On a full disk the job still runs.
            self._record.note_job(processes.identify(self._child))
        self._on_start()
        code = self._finish()
        self._is_executing, self._has_exited = False, True
        if limit_kb := cgroup and cgroup.exceeded_limit_kb():
            self._usage = self._usage._replace(memory_kb=limit_kb)
            reason = f"The job has gone over its memory limit of {limit_kb // 1024} MB"
            raise StepFailed(RunFailure(HoldCode.OUT_OF_RESOURCES, OVER_MEMORY, reason))
        if code in _ENDS_BY_SHUTDOWN and not self._is_stopping:
            # At a shutdown, the job may get its signal a moment before we get ours.
            time.sleep(_SHUTDOWN_GRACE)
            self._is_stopping = self._was_told_to_shut_down()
        return code

    def _checkpoint(self, code: int, manifest: files.Manifest) -> bool:
        """Save the job's files, if this exit calls for that. Returns whether the job asked."""
        launch, transfer = self._launch, self._launch["transfer"]
        if not (checkpoints := launch["checkpoints"]):
            return False
        is_asked = code == checkpoints["exit_code"]
        # A job that says when its files are whole may have been killed while it wrote them.
        may_be_torn = checkpoints["exit_code"] is not None and code < 0
        is_evicted = self._is_stopping and checkpoints["on_eviction"] and not may_be_torn
        if transfer and (is_asked or is_evicted):
            save = partial(save_checkpoint, launch, transfer, checkpoints, manifest)
            self._step(partial(save, is_asked=is_asked))
        return is_asked

    def _step(self, work: Callable[[], object]) -> Any:
        transfer = self._launch["transfer"]
        result = self._begin(work, partial(files.load_code, transfer) if transfer else None)
        code = self._finish()
        self._stop_if_cut_short()
        if code:
            reason = f"The transfer of the job's files ended with status {code}"
            raise StepFailed(RunFailure(HoldCode.CANNOT_EXECUTE, 0, reason))
        return result

    def _begin(self, work: Callable[[], object], first: Callable[[], None] | None) -> Any:
        """In a child, do `first`, and then `work` as the owner. Gives None once it has exec'd."""
        with failing_as(HoldCode.CANNOT_EXECUTE, "Cannot create a process"):
            reader, writer = os.pipe()
            self._child, self._status = os.fork(), None
        if not self._child:
            _work_as(self._launch["uid"], first, work, writer)
        os.close(writer)
        answer = b"".join(iter(partial(self._read, reader), b""))
        os.close(reader)
        failure, result = json.loads(answer) if answer.endswith(b"\n") else (None, None)
        if failure:
            self._finish()
            self._stop_if_cut_short()
            raise StepFailed(RunFailure(*failure))
        return result

    def _stop_if_cut_short(self) -> None:
        if self._is_stopping and not self._has_exited:
            raise _Stopped

    def _read(self, reader: int) -> bytes:
        while not self._wait_for(reader):
            pass
        return os.read(reader, 2**16)

    def _finish(self) -> int:
        """Wait for the step, then end all that it left behind. Negative codes are signals."""
        while True:
            has_children = self._reap()
            if self._status is not None:
                break
            self._wait_for()
        if has_children and self._cgroup:
            self._cgroup.kill()
        while has_children:
            processes.kill_all(self._descendants, seconds=1)
            has_children = self._reap()
        return os.waitstatus_to_exitcode(self._status)

    def _wait_for(self, *readers: int) -> bool:
        """Serve commands and signals once. Returns whether one of `readers` is ready."""
        ready = select.select([self._signals, self._commands, *readers], [], [])[0]
        if self._was_told_to_shut_down():
            self._handle_command(SupervisorCommand.VACATE, signal.SIGTERM)
        elif self._commands in ready and not (self._is_executing and self._child_has_ended()):
            for line in os.read(self._commands, 2**16).decode().splitlines():
                command, number = line.split()
                self._handle_command(SupervisorCommand(command), int(number))
        return any(reader in ready for reader in readers)

    def _was_told_to_shut_down(self) -> bool:
        try:
            return not set(os.read(self._signals, 2**16)).isdisjoint(_SHUTDOWN_SIGNALS)
        except BlockingIOError:
            return False

    def _child_has_ended(self) -> bool:
        return os.waitid(os.P_PID, self._child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def _handle_command(self, command: SupervisorCommand, number: int) -> None:
        if command is SupervisorCommand.SUSPEND:
            processes.freeze(self._descendants)
        elif command is SupervisorCommand.CONTINUE:
            self._continue()
        elif self._has_exited:
            # A job that has exited gets the vacate time to deliver its output or its checkpoint.
            self._is_stopping = True
            self._continue()
        elif self._is_executing:
            if not self._is_stopping:
                # As in HTCondor, only the job's own process gets the signal, and may stop the rest.
                with suppress(PermissionError):
                    os.kill(self._child, number)
            self._is_stopping = True
            self._continue()
        else:
            self._is_stopping = True
            processes.kill_all(self._descendants, seconds=1)

    def _continue(self) -> None:
        for process in self._descendants():
            processes.send_signal(process, signal.SIGCONT)

    def _reap(self) -> bool:
        """Collect every child that has ended. Returns whether any child is left."""
        try:
            while (reaped := os.wait4(-1, os.WNOHANG))[0]:
                if reaped[0] == self._child:
                    self._status = reaped[1]
                if self._is_executing:
                    self._add_usage(reaped[2])
        except ChildProcessError:
            return False
        return True

    def _add_usage(self, used: resource.struct_rusage) -> None:
        user, system, memory_kb = self._usage
        # A child's peak includes the copy of this process that it was before exec.
        if used.ru_maxrss > 2 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            memory_kb = max(memory_kb, used.ru_maxrss)
        self._usage = RunUsage(user + used.ru_utime, system + used.ru_stime, memory_kb)

    def _exit(self, kind: ExitKind, number: int = 0, failure: RunFailure | None = None) -> RunExit:
        usage = self._usage
        if self._cgroup:
            usage = self._cgroup.usage()._replace(memory_kb=usage.memory_kb)
        return RunExit(kind, time.time(), usage, number, failure)

    def _save(self, end: RunExit) -> None:
        while True:
            try:
                return self._record.write_exit(end)
            except FileNotFoundError:
                return None
            except OSError:
                # Ending with no record would have the finished job run again.
                time.sleep(_FULL_DISK_RETRY)

    def _remove_scratch(self) -> None:
        folder = self._launch["scratch"]
        if not scratch.remove_if_unused(folder, self._launch["ads"]):
            self._is_executing, self._has_exited, self._launch["transfer"] = False, True, None
            with suppress(StepFailed, OSError):
                # Saved apart from the exit, which must not wait for a walk through many files.
                self._record.note_disk(self._step(partial(scratch.remove_scratch, folder)))


def _work_as(
    uid: int, first: Callable[[], None] | None, work: Callable[[], object], writer: int
) -> None:
    status = 1
    try:
        signal.set_wakeup_fd(-1)
        for number in _SHUTDOWN_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        try:
            with failing_as(HoldCode.CANNOT_EXECUTE, "Cannot start the job's process"):
                if first:
                    first()
                become(uid)
                answer = [None, work()]
        except StepFailed as failed:
            answer = [failed.failure, None]
        with open(writer, "w") as pipe:
            print(json.dumps(answer), file=pipe)
        status = 0
    finally:
        os._exit(status)
