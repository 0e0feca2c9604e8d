"""A recording of wide slots and wide jobs on a virtual clock: its size, and opening a moment."""

import json
import random
import sqlite3
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count, islice, takewhile
from pathlib import Path
from time import monotonic

from benchmarks import wide_pool
from benchmarks.harness import CONDOR_TUI, Bounded, Figure, agree, in_turns, measure
from scheduler_core.classad import ClassAd, Expr, holds, read_ads
from scheduler_core.model import Ability, Feed, Job, JobId, Listing, Slot, Snapshot
from scheduler_core.model.job import select
from scheduler_core.pools import Pool, PoolInfo
from scheduler_core.pools.dump.pool import save_dump
from scheduler_core.pools.pool import EVERY_JOB, Refs
from scheduler_core.recording.format.database import FILE_NAME
from scheduler_core.recording.pool import RecordedPool
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.recorder import Recorder

SLOTS, JOBS, JOBS_PER_CLUSTER = 10_000, 100_000, 500
BEGINNING = 1_800_000_000

_MOMENTS, _WEEK = 360, 7 * 86400
_ENVIRONMENT = " ".join(f"SETTING_{n}=/srv/software/release-{n}/{'lib/' * 12}" for n in range(48))
#: What a run adds to a job's ad, besides its dates and its slot.
_RUN_FIGURES = [
    f"{what}{measure}"
    for what in ("BlockRead", "BlockWrite", "TransferInput", "TransferOutput", "Recent", "Scratch")
    for measure in ("Count", "Kbytes", "Seconds", "Peak")
]


class BusyPool(Pool):
    """Each minute, 1% of the jobs are submitted, start or end, and 1% of the slots are claimed.

    Its slots are whole, whereas a live pool's recording has only what diagnoses read of them.
    """

    def __init__(self, scale: float) -> None:
        self.now, self._chance = BEGINNING, random.Random(1)
        texts = wide_pool.slot_ads(round(SLOTS * scale), self.now)
        self._slots = list(map(Slot.of, read_ads("\n".join(texts), check=False).ads))
        self._new_jobs = self._submitted()
        self._jobs = {job.id: job for job in islice(self._new_jobs, round(JOBS * scale))}
        self._idle, self._running = list(self._jobs), deque[JobId]()
        self._history = deque[Job](maxlen=2000)
        for _ in range(len(self._slots) * 4 // 5):
            self._start()

    @property
    def info(self) -> PoolInfo:
        return PoolInfo(name="busy", kind="live HTCondor", abilities=frozenset([Ability.HISTORY]))

    def pass_a_minute(self) -> None:
        self.now += 60
        for job in islice(self._new_jobs, max(1, len(self._jobs) // 300)):
            self._jobs[job.id] = job
            self._idle.append(job.id)
            self._start()
            self._end()
        for at in self._chance.sample(range(len(self._slots)), max(1, len(self._slots) // 100)):
            ad = self._slots[at].ad
            claim = wide_pool.claim(self.now, self._chance) if "JobId" in ad else {}
            new = claim | wide_pool.statistics(self.now, self._chance)
            kept = {name: Expr(str(new[name])) for name in new if name in ad}
            self._slots[at] = Slot.of(ad.updated(kept).updated({"Cpus": ad["Cpus"]}))

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return Snapshot(
            now=self.now,
            jobs=tuple(self._jobs.values()),
            slots=tuple(self._slots),
            feeds=(Feed(name="ap", read_at=self.now, schedd=""),),
            # Only the slots that change are heard from, and the others must not count as silent.
            settings={"UPDATE_INTERVAL": str(_WEEK)},
        )

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        snapshot = self.snapshot()
        return Listing(jobs=select(snapshot.jobs, refs, constraint, snapshot.context))

    def scan_history(
        self, stop_at: Expr | None, attributes: Sequence[str] = (), *, limit: int = EVERY_JOB
    ) -> Listing:
        jobs = takewhile(lambda job: not (stop_at and holds(stop_at, job.ad)), self._history)
        return Listing(jobs=tuple(islice(jobs, limit)))

    def _submitted(self) -> Iterator[Job]:
        for cluster in count(1):
            text = next(wide_pool.job_ads(1, self.now, cluster))
            usual = dict(read_ads(text).ads[0].pairs())
            tags = {f"Workflow{n}Tag": f"stage-{n}-{cluster}" for n in range(72)}
            defaults = {f"Default{n}": n % 3 for n in range(50)}
            owner = f"user{cluster % 40}"
            common = ClassAd({
                **usual, **tags, **defaults, "ClusterId": cluster, "AutoClusterId": cluster,
                "Owner": owner, "User": f"{owner}@example.org", "Cmd": "/bin/analyse",
                "Environment": _ENVIRONMENT, "TotalSubmitProcs": JOBS_PER_CLUSTER,
            })  # fmt: skip
            submitted = self.now
            for proc in range(JOBS_PER_CLUSTER):
                name = f"{cluster}.{proc}"
                yield Job.of(common.updated({
                    "ProcId": proc, "GlobalJobId": f"ap#{name}#{submitted}", "Out": f"out.{name}",
                    "Err": f"err.{name}", "Arguments": f"--seed {self._chance.getrandbits(24)}",
                }))  # fmt: skip

    def _start(self) -> None:
        at = self._chance.randrange(len(self._idle))
        self._idle[at], self._idle[-1] = self._idle[-1], self._idle[at]
        job, began = self._jobs[self._idle.pop()], self.now - self._chance.randrange(60)
        dates = ("JobStartDate", "JobCurrentStartDate", "EnteredCurrentStatus", "LastMatchTime")
        self._jobs[job.id] = Job.of(job.ad.updated({
            **dict.fromkeys(dates, began), **dict.fromkeys(_RUN_FIGURES, 0), "JobStatus": 2,
            "NumJobStarts": 1, "RemoteHost": self._chance.choice(self._slots).name,
        }))  # fmt: skip
        self._running.append(job.id)

    def _end(self) -> None:
        ad, ended = (
            self._jobs.pop(self._running.popleft()).ad,
            self.now - self._chance.randrange(60),
        )
        seconds = max(1, ended - ad.integer("JobStartDate"))
        self._history.appendleft(Job.of(ad.without("RemoteHost", "ServerTime").updated({
            **{name: self._chance.getrandbits(12) for name in _RUN_FIGURES},
            "JobStatus": 4, "ExitCode": 0, "EnteredCurrentStatus": ended, "CompletionDate": ended,
            "RemoteWallClockTime": seconds, "RemoteUserCpu": round(seconds * self._chance.random()),
            "MemoryUsage": self._chance.randrange(4000), "LastRemoteHost": ad["RemoteHost"],
        })))  # fmt: skip


def write_recording(folder: Path, scale: float, moments: int) -> None:
    """In another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as aside:
        aside.submit(_record, folder, scale, moments).result()


def _record(folder: Path, scale: float, moments: int) -> None:
    pool = BusyPool(scale)
    # The work counts on this clock and the rests are skipped, so diagnoses keep their usual pace.
    with closing(Recorder(pool, folder, clock=lambda: pool.now + monotonic())) as recorder:
        for _ in range(moments):
            recorder.record()
            pool.pass_a_minute()


def rows(scale: float) -> Iterator[Bounded | Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder, dump = Path(name, "recording"), Path(name, "dump")
        write_recording(folder, scale, _MOMENTS)
        size = f"{round(SLOTS * scale):,} wide slots and {round(JOBS * scale):,} wide jobs"
        per_day = (folder / FILE_NAME).stat().st_size / 2**20 * 1440 / _MOMENTS
        yield Figure(f"A day's recording of {size}", "MB", per_day, 500)

        time = _repeat_for_a_week(folder / FILE_NAME)
        with ProcessPoolExecutor(1) as aside:
            aside.submit(_save, folder, time, dump).result()
        past = [*CONDOR_TUI, "--recording", str(folder), "--as-of", str(time)]
        for words in (["queue", "-af:j", "JobStatus", "RemoteHost"], ["slots"], ["why", "--json"]):
            commands = [*past, *words], [*CONDOR_TUI, "--snapshot", str(dump), *words]
            ours, peer = in_turns(*(partial(measure, each) for each in commands))
            answers = [each.output for each in (ours, peer)]
            if words[0] == "why":
                answers = [repr([group["jobs"] for group in json.loads(each)]) for each in answers]
            agree(f"what {words[0]} prints", *answers)
            work = f"`{words[0]}` at the slowest moment of a week"
            yield Bounded(work, "s", ours.seconds, peer.seconds, "on a dump")


def _repeat_for_a_week(file: Path) -> int:
    """Gives the time, in mid-week, of the moment that lies farthest from a full one."""
    with closing(sqlite3.connect(file)) as database, database:
        fulls = [time for (time,) in database.execute("SELECT time FROM moments WHERE is_full")]
        span = 60 * _MOMENTS
        ends = zip(fulls, [*fulls[1:], BEGINNING + span], strict=True)
        _, farthest = max((end - start, end - 60) for start, end in ends)
        columns = ", ".join(row[1] for row in database.execute("PRAGMA table_info(moments)"))
        for shift in range(span, _WEEK, span):
            copy = f"SELECT {shift} + {columns} FROM moments WHERE time < {BEGINNING + span}"
            database.execute(f"INSERT INTO moments {copy}")
    return int(farthest + _WEEK // 2 // span * span)


def _save(folder: Path, time: int, dump: Path) -> None:
    with RecordedPool(Recording(folder), time) as pool:
        save_dump(pool.snapshot(), dump)
