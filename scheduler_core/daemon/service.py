"""A daemon's life: taking the state folder, joining the parts, reloading and stopping."""

import asyncio
import logging
import os
import resource
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import assert_never

from scheduler_core.backends.backend import Backend, from_threads
from scheduler_core.backends.ec2.backend import EC2Backend
from scheduler_core.backends.htcondor.backend import HTCondorBackend
from scheduler_core.backends.local.backend import LocalBackend
from scheduler_core.backends.local.cgroups import take_delegation
from scheduler_core.backends.local.processes import boot_id
from scheduler_core.classad.syntax.parser import parse_tree
from scheduler_core.daemon.host import examine_host, this_host
from scheduler_core.daemon.main_loop import MainLoop
from scheduler_core.daemon.pool_toml import PolicyFile
from scheduler_core.daemon.server.requests import Requests
from scheduler_core.daemon.server.server import RequestDenied, Server
from scheduler_core.daemon.startd_cron import run_probe
from scheduler_core.daemon.state_folder import PID_NAME, StartError, StateFolder
from scheduler_core.daemon.store import Store, StoreError
from scheduler_core.daemon.user_log.user_processes import UserProcesses
from scheduler_core.daemon.user_log.writer import EventLogs
from scheduler_core.files.pool_toml.model import PoolConfig, ProbeConfig
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.model.units import pluralize
from scheduler_core.policy.ec2_access import EC2
from scheduler_core.policy.routing import HAND_OFF
from scheduler_core.scheduler import commands
from scheduler_core.scheduler.events import Reconfigure
from scheduler_core.scheduler.step import Refusal, Step
from scheduler_core.wire.frames import SOCKET_NAME

_log = logging.getLogger(__name__)
_KILL_JOBS_SECONDS = 20
_WORKERS_START_SECONDS = 10
_FOLDER_CHECK_SECONDS = 1
#: Clients wait this long at most to learn of the host's containers and GPUs.
_EXAMINE_SECONDS = 3
_NOBODY = 65534


@asynccontextmanager
async def running(
    state_dir: Path, config: Path | None = None, *, clock_shift: float = 0
) -> AsyncIterator["Service"]:
    """A daemon that is listening. Raises StartError."""
    async with AsyncExitStack() as parts:
        try:
            folder = StateFolder(state_dir.absolute())
            parts.callback(folder.release)
            store = Store(folder.path)
            parts.callback(store.close)
            policy = PolicyFile(folder.path, config, store.fact("config"))
            service = Service(folder, store, policy, clock_shift)
            parts.push_async_callback(service.close)
            await service.open()
        except (StoreError, TomlFileError) as error:
            raise StartError(str(error)) from None
        except OSError as error:
            path = error.filename or state_dir
            raise StartError(f"cannot use {path}: {error.strerror}") from None
        yield service
    service.has_stopped.set()
    # Whoever asked for the stop hears of it only now, when another daemon could start.
    await asyncio.sleep(0.02)


class Service:
    def __init__(
        self, folder: StateFolder, store: Store, policy: PolicyFile, clock_shift: float
    ) -> None:
        self._folder, self.store, self.policy = folder, store, policy
        config, cgroup = policy.load(), take_delegation()
        self.main_loop = MainLoop(
            store, config, this_host(folder.path, cgroup.problem), clock_shift
        )
        self.user_processes = UserProcesses()
        self.logs = EventLogs(self.user_processes, store.unwritten_logs())
        report, has_rebooted = self.main_loop.report, store.fact("boot") != boot_id()
        self.local = LocalBackend(
            folder.path,
            report,
            lambda: self.main_loop.scheduler,
            has_rebooted=has_rebooted,
            cgroup=cgroup.folder,
        )
        self.main_loop.observers.add(
            lambda step: self.local.forget_jobs(step.finished if step else ())
        )
        self._backends: dict[str, Backend] = {commands.LOCAL_BACKEND: self.local}
        self._backends[HAND_OFF] = self._hand_off = HTCondorBackend(folder.path, report)
        self._backends[EC2] = self._ec2 = EC2Backend(folder.path, from_threads(report))
        self.requests = Requests(
            self.main_loop, store, policy, self.logs, self.user_processes, self.apply, self.stop
        )
        self._stop_wanted, self.has_stopped = asyncio.Event(), asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_examined = False
        self._failure: BaseException | None = None
        self._server = Server(self.requests.handle, lambda: self.main_loop.scheduler.config.shared)

    async def open(self) -> None:
        _allow_many_descriptors()
        self.store.begin_writing()
        runs = [*self.main_loop.scheduler.runs(), *self.main_loop.scheduler.kept_runs()]
        for name, backend in self._backends.items():
            backend.recover([run for run in runs if run.backend == name])
        self.store.set_fact("config", "" if self.policy.is_default else str(self.policy.path))
        self.store.set_fact("boot", boot_id())
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop_wanted.set)
        loop.add_signal_handler(signal.SIGHUP, lambda: self.in_background(self._reload()))
        listener = self._folder.bind()
        self._follow_config()
        parse_tree("true")  # Build the parser now, or the first job would wait 0.1 s for it.
        self.in_background(self.main_loop.run(self.logs, self._execute))
        # Wait for all workers, or the first jobs would go to the soonest, whatever their Rank.
        await _wait_until(self._is_ready_or_stopping, _WORKERS_START_SECONDS)
        await _wait_until(lambda: self._is_examined, _EXAMINE_SECONDS)
        await self._server.listen(listener)
        self.in_background(self._replace_removed_files())
        path, jobs = self._folder.path, self.main_loop.scheduler.job_count
        _log.info("serving %s as pid %d; jobs in the queue: %d", path, os.getpid(), jobs)

    async def _replace_removed_files(self) -> None:
        """Remake a deleted socket or pid file. With no socket, no client could stop the daemon."""
        folder = self._folder
        while True:
            await asyncio.sleep(_FOLDER_CHECK_SECONDS)
            with suppress(OSError):  # The next check tries again.
                if folder.lacks(SOCKET_NAME) and folder.is_in_place():
                    listener = folder.bind()
                    folder.set_access(shared=self.main_loop.scheduler.config.shared)
                    await self._server.listen(listener)
                    _log.warning("the socket had been removed, and was made again")
                if folder.lacks(PID_NAME) and folder.is_in_place():
                    folder.write_pid()

    def _is_ready_or_stopping(self) -> bool:
        return self._stop_wanted.is_set() or self.main_loop.scheduler.has_all_workers()

    async def until_stopped(self) -> None:
        await self._stop_wanted.wait()
        if self._failure:
            raise self._failure

    async def close(self) -> None:
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await self.logs.close()
        if self.logs.written:
            with suppress(StoreError):
                self.store.commit(Step(), 0, [], self.logs.written)
        backends = (backend.close() for backend in self._backends.values())
        await asyncio.gather(self.user_processes.close(), *backends)

    async def stop(self, kill_jobs: bool) -> None:
        """Stop the daemon. Killed jobs stay in the queue, and run again after the next start."""
        if kill_jobs:
            self.main_loop.is_ticking = False
            for run in self.main_loop.scheduler.runs():
                self._backends[run.backend].kill(run)
            await _wait_until(lambda: not self.main_loop.scheduler.runs(), _KILL_JOBS_SECONDS)
        # Stop even if a kill is unconfirmed: running on would start the killed jobs again.
        unconfirmed = len(self.main_loop.scheduler.runs()) if kill_jobs else 0
        self._stop_wanted.set()
        await self.has_stopped.wait()
        if unconfirmed:
            runs = pluralize(unconfirmed, "run")
            raise RequestDenied(f"the daemon has stopped, but could not confirm the end of {runs}")

    async def apply(self, config: PoolConfig) -> None:
        """Put a new policy in force. Raises TomlFileError, and the running policy then stays."""
        reply = await self.main_loop.ask(Reconfigure(config))
        if isinstance(reply, Refusal):
            raise TomlFileError(reply.message)
        self._follow_config()

    def _follow_config(self) -> None:
        scheduler = self.main_loop.scheduler
        self._folder.set_access(shared=scheduler.config.shared)
        self._ec2.configure(scheduler.config)
        self.local.configure(scheduler.config, scheduler.machine_names())
        self._hand_off.configure(scheduler.config)
        self.in_background(self._examine_host())

    async def _examine_host(self) -> None:
        # What works for root may not work for the users.
        uid = _NOBODY if self.main_loop.scheduler.config.shared else os.getuid()
        self.main_loop.report(await examine_host(uid, self.local.scratch_parent(uid)))
        self._is_examined = True

    async def _reload(self) -> None:
        try:
            async with self.policy.lock:
                text = self.policy.text_to_follow(self.main_loop.scheduler.config)
                await self.apply(self.policy.parse(text))
            _log.info("reloaded %s", self.policy.path)
        except TomlFileError as error:
            _log.error("the running policy stays: %s", error)

    def _execute(self, command: commands.Command) -> None:
        match command:
            case commands.StartRun(run):
                self._backends[run.backend].start(run)
            case commands.AdoptRun(run):
                self._backends[run.backend].adopt(run)
            case commands.SignalRun(run, signal):
                self._backends[run.backend].signal(run, signal)
            case commands.KillRun(run):
                self._backends[run.backend].kill(run)
            case commands.ForgetRun(run):
                self._backends[run.backend].forget(run)
            case commands.RestartWorker(machine):
                self.local.workers.kill(machine)
            case commands.RunProbe(probe):
                self.in_background(self._probe(probe))
            case _:
                assert_never(command)

    async def _probe(self, probe: ProbeConfig) -> None:
        self.main_loop.report(await run_probe(probe, self.policy.path.parent))

    def in_background(self, work: Coroutine[None, None, None]) -> None:
        """Start a task. If it fails, the daemon stops, and the next begins from what is saved."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self._failure = task.exception()
            self._stop_wanted.set()


async def _wait_until(is_done: Callable[[], bool], seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not is_done():
                await asyncio.sleep(0.01)


def _allow_many_descriptors() -> None:
    """Raise the limit on descriptors: each client and run takes one, and 1,024 soon run out."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 16_384)), hard))
