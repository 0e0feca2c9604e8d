"""The daemon's side of the local backend."""

import asyncio
import errno
import glob
import logging
import os
import secrets
import sys
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scheduler_core.backends.backend import Backend, Report
from scheduler_core.backends.local.cgroups import Cgroup
from scheduler_core.backends.local.checkpoint_spool import CheckpointSpool
from scheduler_core.backends.local.disk_usage import fills_disk, kilobytes_in
from scheduler_core.backends.local.force_stop import remove_leftovers, revoke
from scheduler_core.backends.local.launch import Launch
from scheduler_core.backends.local.launch_from_ad import launch_of, soft_kill_signal
from scheduler_core.backends.local.run_record import ExitKind, RunExit, RunRecord, SupervisorCommand
from scheduler_core.backends.local.worker_pool import WorkerPool
from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.matching.match_macros import EXPANDED, CannotExpand, expanded_attributes
from scheduler_core.model import Job
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import Run, Signal
from scheduler_core.scheduler.events import RunId
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.support.throttle import Throttle
from scheduler_core.wire.frames import Message

_log = logging.getLogger(__name__)
# Other users cannot enter the state folder.
_SHARED_SCRATCH = "/var/tmp"
_RETRY_SECONDS = 5
_ORPHAN_KILL_SECONDS = 20
_TERMINALS = ("/dev/pts/[0-9]*", "/dev/tty[0-9]")
_RESCAN_SECONDS = 2
#: After measuring the scratch folders, rest this many times as long as that took.
_REST_PER_SECOND = 10
#: No slot has less disk than this.
_SMALLEST_DISK_KB = 1024
#: A job with no stated request must leave the rest of the host's memory to the system.
_SHARE_OF_MEMORY = 0.9


class LocalBackend(Backend):
    def __init__(
        self,
        state_dir: Path,
        report: Report,
        scheduler: Callable[[], Scheduler],
        *,
        has_rebooted: bool,
        cgroup: str,
    ) -> None:
        """With a `cgroup`, each run gets one of its own under that."""
        self._scheduler, self._cgroup = scheduler, cgroup
        self._spool = CheckpointSpool(state_dir / "spool")
        self._records, self._scratch = state_dir / "runs", state_dir / "scratch"
        for folder in (self._records, self._scratch):
            folder.mkdir(0o700, exist_ok=True)
        self._report, self._has_rebooted = report, has_rebooted
        self._config = PoolConfig()
        self.workers, self._keyboard = WorkerPool(self), _Keyboard()
        self._runs: dict[RunId, Run] = {}
        #: The runs whose start is not reported yet, with the launch if we may still make it.
        self._unstarted: dict[RunId, Launch | None] = {}
        self._executing_since: dict[RunId, int] = {}
        self._revoking: set[RunId] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._disk_throttle = Throttle(_REST_PER_SECOND)
        #: By scratch folder, its KB when it was last measured.
        self._disk_used: dict[str, int] = {}

    def configure(self, config: PoolConfig, machines: list[str]) -> None:
        self._config, self._disk_throttle.shortest = config, config.usage_interval / 2
        self.workers.keep(machines)

    def scratch_parent(self, uid: int) -> str:
        return self._config.scratch or str(self._scratch if uid == os.getuid() else _SHARED_SCRATCH)

    def recover(self, runs: list[Run]) -> None:
        """End the runs that the queue does not list. Raises OSError if one cannot be ended."""
        names = set(os.listdir(self._records))
        others = {name: self._record(name) for name in sorted(names - {run.id for run in runs})}
        # Spare what is not a record.
        orphans = {run: each for run, each in others.items() if each.scratch or each.is_claimed}
        # End them before any start, since a restored queue may be about to run the same jobs.
        _end_orphans(orphans)
        for run_id, orphan in orphans.items():
            if folder := _kept_folder(orphan):
                _log.warning("%s has the results of run %s; remove it when done", folder, run_id)
            else:
                self._in_background(asyncio.to_thread(remove_leftovers, orphan))
        for run in runs:
            # A claim may not have reached the disk before a reboot, and a restored queue may list
            # a run whose record has been and gone. So its absence proves nothing.
            if self._has_rebooted or run.id not in names:
                self._record(run.id).revoke()
        self._spool.report_unlisted(self._scheduler().has_job)
        self._in_background(asyncio.to_thread(self._spool.clear))

    def start(self, run: Run) -> None:
        record, parent = self._record(run.id), self.scratch_parent(run.uid)
        try:
            if record.is_claimed:
                return self.adopt(run)
            record.prepare(f"{parent}/condor-{run.job}-{secrets.token_hex(6)}", run.uid)
            self._unstarted[run.id] = self._launch(run, record)
        except OSError as error:
            return self._give_up(run.id, f"{error.filename} cannot be made: {error.strerror}")
        except CannotExpand as error:
            failed = events.RunFailed(str(error), HoldCode.UNSPECIFIED)
            return self._report(events.RunEnded(run.id, failed))
        except ValueError as error:
            reason = f"The job's ad cannot be run: {error}"
            failed = events.RunFailed(reason, HoldCode.CANNOT_EXECUTE)
            return self._report(events.RunEnded(run.id, failed))
        return self._watch(run)

    def _launch(self, run: Run, record: RunRecord) -> Launch:
        slot = self._scheduler().slot_of(run.id).updated({"CondorScratchDir": record.scratch})
        if expanded := expanded_attributes(run.ad, slot):
            noted = {f"{EXPANDED}{name}": expr for name, expr in expanded.items()}
            self._report(events.RunNoted(run.id, ClassAd(noted)))
            run = replace(run, ad=run.ad.updated(expanded))
        launch = launch_of(run, slot, record.scratch, self._config)
        if launch["checkpoints"] and launch["transfer"]:
            launch["checkpoints"]["folder"] = self._spool.folder_for(run.job, run.ad, run.uid)
        if self._cgroup:
            record.note_cgroup(f"{self._cgroup}/run-{run.id}")
            Cgroup(record.cgroup).create(slot.integer("Cpus", 1), self._memory_limit(run))
        return launch

    def _memory_limit(self, run: Run) -> int:
        scheduler = self._scheduler()
        most = max(scheduler.host.memory_mb * _SHARE_OF_MEMORY, run.ad.integer("MemoryProvisioned"))
        return int(min(scheduler.memory_limit(run.id) or most, most))

    def adopt(self, run: Run) -> None:
        self._unstarted[run.id] = None
        self._note_checkpoint(run)
        # Its earlier size is unknown, so its first measurement must not count as growth.
        self._disk_used[self._record(run.id).scratch] = sys.maxsize
        if self._record(run.id).is_supervised:
            self._watch(run)
        else:
            self._finish(run.id)

    def signal(self, run: Run, signal: Signal) -> None:
        record = self._record(run.id)
        if signal is Signal.VACATE and not record.is_claimed:
            self.kill(run)
        else:
            record.send(SupervisorCommand(signal), soft_kill_signal(run.ad))

    def kill(self, run: Run) -> None:
        self._finish(run.id)

    def forget(self, run: Run) -> None:
        record = self._record(run.id)
        if os.path.lexists(record.scratch) or os.path.lexists(record.cgroup):
            self._in_background(asyncio.to_thread(remove_leftovers, record))
        else:
            record.remove()

    def forget_jobs(self, finished: Iterable[Job]) -> None:
        """Remove the checkpoints of jobs that have left the queue."""
        started = (job for job in finished if job.ad.integer("NumShadowStarts"))
        if sum(self._spool.discard(job.id, job.ad) for job in started):
            self._in_background(asyncio.to_thread(self._spool.clear))

    async def close(self) -> None:
        await self.workers.close()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=5)

    def busy_machines(self) -> set[str]:
        return {run.machine for run in self._runs.values()}

    def worker_started(self, machine: str) -> None:
        for run in list(self._runs.values()):
            if run.machine == machine:
                self._watch(run)

    def worker_lost(self, machine: str) -> None:
        self._report(events.WorkerLost(machine))

    def on_worker_message(self, machine: str, message: Message) -> None:
        match message["kind"]:
            case "heartbeat":
                pid, runs = self.workers.pid(machine), message["runs"]
                load, idle = os.getloadavg()[0], self._keyboard.idle_seconds()
                self._report(events.Heartbeat(machine, pid, runs, load, idle))
                # A supervisor that an earlier worker forked cannot tell this one of its start.
                unstarted = [run for run in runs if run in self._unstarted]
                self._note_starts([run for run in unstarted if self._record(run).has_executed])
            case "started":
                self._note_starts(message["runs"])
            case "usage":
                for run, usage in message["runs"].items():
                    self._report(events.RunMeasured(run, events.Usage(*usage)))
                for run in message["runs"].keys() & self._runs.keys():
                    self._note_checkpoint(self._runs[run])
                    self._follow_memory_limit(self._runs[run])
                if self._disk_throttle.is_due:
                    self._disk_throttle.begin()
                    self._in_background(self._measure_disk())
            case "cannot-start":
                self._give_up(message["run"], f"no process can be made: {message['problem']}")
            case "gone" if message["run"] in self._runs:
                self._finish(message["run"])

    def _note_checkpoint(self, run: Run) -> None:
        """A job's allowed_execute_duration counts from its last checkpoint."""
        since = run.ad.flag("WantFTOnCheckpoint") and self._record(run.id).executing_since
        if since and since != self._executing_since.get(run.id):
            self._executing_since[run.id] = since
            self._report(events.RunNoted(run.id, ClassAd({"JobCurrentStartExecutingDate": since})))

    def _follow_memory_limit(self, run: Run) -> None:
        """A job with no stated request may use what is free, and that changes."""
        if self._cgroup and (folder := self._record(run.id).cgroup):
            with suppress(OSError):
                Cgroup(folder).limit_memory(self._memory_limit(run))

    async def _measure_disk(self) -> None:
        runs = {self._record(run).scratch: run for run in self._runs}
        before, self._disk_used = self._disk_used, await asyncio.to_thread(kilobytes_in, runs)
        self._disk_throttle.finish()
        for folder, used in self._disk_used.items():
            if used > _SMALLEST_DISK_KB:
                is_filling = used > before.get(folder, 0) and fills_disk(folder, used)
                self._report(events.ScratchMeasured(runs[folder], used, is_filling))

    def _note_starts(self, runs: list[RunId]) -> None:
        for run in runs:
            if run in self._unstarted:
                del self._unstarted[run]
                self._report(events.RunStarted(run))

    def _record(self, run: RunId) -> RunRecord:
        return RunRecord(f"{self._records}/{run}")

    def _watch(self, run: Run) -> None:
        self._runs[run.id] = run
        folder, launch = self._record(run.id).folder, self._unstarted.get(run.id)
        message = {"run": run.id, "record": folder, "launch": launch}
        self.workers.send(run.machine, message | {"usage_interval": self._config.usage_interval})

    def _give_up(self, run: RunId, reason: str) -> None:
        self._runs.pop(run, None)
        self._unstarted.pop(run, None)
        self._report(events.RunEnded(run, events.Stopped(reason, _RETRY_SECONDS)))

    def _finish(self, run: RunId) -> None:
        """Report the run's end: the one on record, or else the one that we now give it."""
        if self._record(run).read_exit():
            self._report_end(run)
        else:
            if not self._revoking:
                self._in_background(self._revoke_all())
            self._revoking.add(run)

    async def _revoke_all(self) -> None:
        while self._revoking:
            records = {run: self._record(run) for run in self._revoking}
            problems = await asyncio.to_thread(revoke, records)
            for run, problem in problems.items():
                self._report(events.RunSilent(run, problem))
            for run in records.keys() - problems.keys():
                self._revoking.remove(run)
                self._report_end(run)
            if problems:
                await asyncio.sleep(0.5)

    def _report_end(self, run: RunId) -> None:
        record = self._record(run)
        if record.has_executed:
            self._note_starts([run])
        self._runs.pop(run, None)
        self._unstarted.pop(run, None)
        self._executing_since.pop(run, None)
        if end := record.read_exit():
            usage = events.Usage(*end.usage, disk_kb=record.disk_kb)
            self._report(events.RunEnded(run, _ending(end, _kept_folder(record)), usage, end.at))
        else:
            is_from_earlier_boot = record.has_executed and record.job is None
            reason = "the host restarted" if is_from_earlier_boot else ""
            self._report(events.RunEnded(run, events.Stopped(reason)))

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _end_orphans(orphans: dict[RunId, RunRecord]) -> None:
    going = {run: each for run, each in orphans.items() if each.supervisor and not each.read_exit()}
    for run, problem in revoke(going, _ORPHAN_KILL_SECONDS).items():
        raise OSError(errno.EBUSY, f"the queue does not list run {run}, and {problem}")
    for run in going:
        _log.warning("ended run %s, which the queue does not list", run)


def _kept_folder(record: RunRecord) -> str:
    is_kept = (
        (end := record.read_exit())
        and end.has_undelivered_output
        and os.path.lexists(record.scratch)
    )
    return record.scratch if is_kept else ""


def _ending(end: RunExit, kept_folder: str) -> events.Ending:
    if failure := end.failure:
        return events.RunFailed(failure.reason, failure.hold_code, failure.errno, kept_folder)
    if end.ending is ExitKind.STOPPED:
        return events.Stopped()
    is_exit = end.ending is ExitKind.EXITED
    return events.Exited(end.number) if is_exit else events.Exited(signal=end.number)


class _Keyboard:
    def __init__(self) -> None:
        self._next_scan = self._last_key = 0.0

    def idle_seconds(self) -> float:
        """Seconds since input on any terminal, as `w` counts them, or else since the boot."""
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + _RESCAN_SECONDS
            for terminal in (path for pattern in _TERMINALS for path in glob.glob(pattern)):
                with suppress(OSError):
                    self._last_key = max(self._last_key, os.stat(terminal).st_atime)
        return max(0, min(time.time() - self._last_key, time.clock_gettime(time.CLOCK_BOOTTIME)))
