"""The pools on another machine: its HTCondor, or its embedded scheduler."""

import json
import socket
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from scheduler_core.classad import AdFormatError, ClassAd, read_ads
from scheduler_core.condor_cli.tools import LONG, ORDINARY
from scheduler_core.model import Job, JobId, JobRef
from scheduler_core.model.actions import SubmitJobs
from scheduler_core.model.daemon_log import LogFiles, LogId
from scheduler_core.pools.cut_log import EmbeddedLog
from scheduler_core.pools.embedded.connection import DaemonClient
from scheduler_core.pools.embedded.pool import LOG_NAME, EmbeddedPool
from scheduler_core.pools.pool import BadRequest, FilePart, Refused, Stream, Submission, Unreachable
from scheduler_core.pools.read_job_file import read_job_file
from scheduler_core.transport.runner import ToolError
from scheduler_core.transport.ssh.config import BadSshConfig
from scheduler_core.transport.ssh.connection import Ask, SshError
from scheduler_core.transport.ssh.remote_shell import Shell
from scheduler_core.transport.ssh.runner import SshRunner
from scheduler_core.wire.relay import RelayClient, RelayError

_PROGRAM = "condor-tui"
_SECONDS_BETWEEN_STARTS = 2
_ERRORS_BY_STATUS = {1: Refused, 2: BadRequest}


def log_in(
    destination: str, config_file: Path | None, *, use_system_ssh: bool, ask: Ask | None
) -> SshRunner:
    """Connect to `destination`. Raises PoolError."""
    try:
        runner = SshRunner(
            destination, config_file=config_file, use_system_ssh=use_system_ssh, ask=ask
        )
        with ExitStack() as unless_connected:
            unless_connected.callback(runner.close)
            runner.connect()
            unless_connected.pop_all()
    except BadSshConfig as error:
        raise BadRequest(str(error)) from None
    except SshError as error:
        raise Unreachable(f"{destination}: {error}") from None
    return runner


class _Relay:
    """`condor-tui relay` on the other machine, started again after a dropped link."""

    def __init__(self, runner: SshRunner, state: str) -> None:
        self._runner, self._state = runner, state
        self._starting = threading.Lock()
        self._running: tuple[RelayClient, Shell] | None = None
        self._failure, self._retry_at = "", 0.0

    def dial(self, seconds: float) -> socket.socket:
        try:
            return self._client(seconds).dial(seconds)
        except (RelayError, ToolError) as error:
            raise Unreachable(str(error)) from None

    def _client(self, seconds: float) -> RelayClient:
        # Connect outside our lock: a login may wait long for the user.
        self._runner.connect_within(seconds)
        with self._starting:
            if self._running and not self._running[0].is_alive:
                self._running[1].stream.close()
                self._running = None
            self._running = self._running or self._start()
            return self._running[0]

    def _start(self) -> tuple[RelayClient, Shell]:
        if time.monotonic() < self._retry_at:
            raise RelayError(self._failure)
        argv = [_PROGRAM, f"--state={self._state}", "relay"]
        with self._runner.attached(argv, seconds=ORDINARY) as shell:
            try:
                return RelayClient(shell.stream.recv, shell.stream.sendall), shell
            except RelayError as error:
                need = f"{self._runner.host} needs {_PROGRAM} on its login PATH"
                self._failure = f"{error} ({shell.final_output()}); {need}"
                self._retry_at = time.monotonic() + _SECONDS_BETWEEN_STARTS
                raise RelayError(self._failure) from None


class RemoteEmbeddedPool(EmbeddedPool):
    """An embedded pool over SSH. `state`, and any submit file, are paths on that machine."""

    def __init__(self, runner: SshRunner, state: str) -> None:
        self._runner, self._state = runner, state
        super().__init__(state, name=f"{runner.host}:{state}")

    def _make_client(self) -> DaemonClient:
        return DaemonClient(_Relay(self._runner, self._state).dial)

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        return read_job_file(self._runner, job, stream, start, limit, by_uid=True)

    def open_log(self, log: LogId) -> LogFiles:
        return EmbeddedLog(log, self._runner, Path(self._state.removeprefix("~/"), LOG_NAME))

    def _submit(self, action: SubmitJobs, *, dry_run: bool) -> Submission:
        options = [f"--state={self._state}", "submit", "--json", *["--dry-run"] * dry_run]
        words = [str(action.file), *action.assignments()]
        advice = "" if dry_run else "; look in the queue before you submit again"
        try:
            done = self._runner.run([_PROGRAM, *options, "--", *words], seconds=LONG)
            if done.status:
                problem = done.err.rpartition(f"{_PROGRAM}: ")[2].strip()
                raise _ERRORS_BY_STATUS.get(done.status, Unreachable)(problem)
            jobs = map(Job.of, read_ads(done.out).ads) if dry_run else self._submitted(done.out)
        except (ToolError, AdFormatError, ValueError) as error:
            raise Unreachable(f"{error}{advice}") from None
        lines = (line.partition("warning: ") for line in done.err.splitlines())
        return Submission(jobs=tuple(jobs), warnings=tuple(said for _, _, said in lines if said))

    def _submitted(self, results: str) -> list[Job]:
        refs = [JobRef.parse(result["job"]) for result in json.loads(results)]
        ids = [JobId(ref.cluster, ref.proc or 0) for ref in refs]
        queued = self.jobs(ids).job_by_id
        return [queued.get(each) or Job(each, ClassAd(), is_whole=False) for each in ids]

    def close(self) -> None:
        super().close()
        self._runner.close()
