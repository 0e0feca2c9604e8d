"""The process that serves one machine: it forks supervisors, measures runs and renews their leases.

It holds nothing that the records do not, so it ends with the daemon and the next one takes over.
"""

import os
import selectors
import signal
import sys
import time
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, NoReturn

from scheduler_core.backends.local import processes, sandbox
from scheduler_core.backends.local.cgroups import Cgroup
from scheduler_core.backends.local.launch import Launch
from scheduler_core.backends.local.processes import Process, ProcessId, ProcessTable
from scheduler_core.backends.local.run_record import RunRecord, RunUsage
from scheduler_core.backends.local.supervisor import Supervisor
from scheduler_core.wire.frames import HEARTBEAT_SECONDS, Message, pack, read_message


class _SupervisedRun(NamedTuple):
    supervisor: ProcessId
    handle: int
    record: RunRecord


class Worker:
    def __init__(self) -> None:
        self._from_daemon = open(0, "rb", buffering=0)  # noqa: SIM115
        self._runs: dict[str, _SupervisedRun] = {}
        self._usage_interval = self._next_heartbeat = 0.0
        #: Supervisors write their run's id here when its program has begun.
        self._starts, self._starts_writer = os.pipe()
        self._selector = selectors.PollSelector()
        self._selector.register(0, selectors.EVENT_READ, self._handle_command)
        self._selector.register(self._starts, selectors.EVENT_READ, self._pass_on_starts)

    def serve(self) -> NoReturn:
        next_measurement = 0.0
        while True:
            for key, _ in self._selector.select(self._next_heartbeat - time.monotonic()):
                key.data()
            if self._heartbeat_if_due() and self._runs and time.monotonic() >= next_measurement:
                next_measurement = self._next_heartbeat + self._usage_interval - HEARTBEAT_SECONDS
                self._measure()

    def _heartbeat_if_due(self) -> bool:
        if (now := time.monotonic()) < self._next_heartbeat:
            return False
        self._send({"kind": "heartbeat", "runs": list(self._runs)})
        # All workers beat at the same moments, so that they wake the daemon only once.
        self._next_heartbeat = now + HEARTBEAT_SECONDS - now % HEARTBEAT_SECONDS
        return True

    def _send(self, message: Message) -> None:
        sys.stdout.buffer.write(pack(message))
        sys.stdout.buffer.flush()

    def _handle_command(self) -> None:
        message = read_message(self._from_daemon)
        run, record = message["run"], RunRecord(message["record"])
        self._usage_interval = message["usage_interval"]
        if run in self._runs:
            return
        supervisor = record.supervisor
        if message["launch"] and not record.is_claimed:
            try:
                supervisor = self._fork(run, record, message["launch"])
            except OSError as error:
                self._send({"kind": "cannot-start", "run": run, "problem": error.strerror})
                return
        handle = processes.open_handle(supervisor) if supervisor else None
        if supervisor is None or handle is None:
            self._report_gone(run)
        else:
            self._runs[run] = _SupervisedRun(supervisor, handle, record)
            self._selector.register(handle, selectors.EVENT_READ, partial(self._on_exit, run))

    def _fork(self, run: str, record: RunRecord, launch: Launch) -> ProcessId:
        if pid := os.fork():
            return processes.identify(pid)
        try:
            os.setsid()
            # The supervisor must not keep the daemon's socket, or a pipe that the log is read from.
            sandbox.detach()
            for unused in (self._starts, *(w.handle for w in self._runs.values())):
                os.close(unused)
            Supervisor(record, launch, partial(self._note_start, run)).run()
        finally:
            os._exit(0)

    def _note_start(self, run: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self._starts_writer, f"{run}\n".encode())

    def _pass_on_starts(self) -> None:
        self._send({"kind": "started", "runs": os.read(self._starts, 2**20).decode().split()})

    def _on_exit(self, run: str) -> None:
        handle = self._runs.pop(run).handle
        self._selector.unregister(handle)
        os.close(handle)
        self._report_gone(run)

    def _report_gone(self, run: str) -> None:
        self._send({"kind": "gone", "run": run})
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass

    def _measure(self) -> None:
        table, usage = cache(ProcessTable), {}
        for run, (supervisor, _, record) in self._runs.items():
            # What a transfer or the unpacking of an image takes is not the job's.
            if not (job := record.job) or not processes.is_alive(job):
                continue
            if record.cgroup:
                usage[run] = Cgroup(record.cgroup).usage()
            elif tree := table().trees([supervisor]):
                usage[run] = RunUsage(
                    sum(process.user_cpu for process in tree),
                    sum(process.system_cpu for process in tree),
                    # The first process is the supervisor, whose memory is not the job's.
                    self._memory_kb(tree[1:]),
                )
        self._send({"kind": "usage", "runs": usage})

    def _memory_kb(self, tree: list[Process]) -> int:
        if len(tree) == 1:
            return tree[0].resident_kb
        total = 0
        for process in tree:
            total += processes.proportional_kb(process)
            self._heartbeat_if_due()
        return total


if __name__ == "__main__":
    processes.signal_on_parents_death(signal.SIGKILL)
    with suppress(EOFError, ConnectionError):
        Worker().serve()
    os._exit(0)
