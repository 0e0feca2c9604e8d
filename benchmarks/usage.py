"""`usage` over a million finished jobs in a recording, beside SQLite's own sums of them."""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import recording
from benchmarks.harness import CONDOR_TUI, Bounded, Figure, agree, in_turns, measure
from scheduler_core.pools.finished_job import FinishedJob
from scheduler_core.recording.format.database import FILE_NAME, Database
from tests.support.finished_jobs import NOW, finished

JOBS, USERS, MACHINES, JOBS_PER_BATCH = 1_000_000, 200, 1000, 500
_TARGET_SECONDS = 5
_WEEK = 7 * 86400
_SUMS = """
import json, sqlite3, sys
sums = "SELECT owner, count(*), sum(cores * (earlier_seconds + last_seconds)) FROM finished"
print(json.dumps(sqlite3.connect(sys.argv[1]).execute(sums + " GROUP BY owner").fetchall()))
"""


def rows(scale: float) -> Iterator[Bounded | Figure]:
    """The runs that still go on are in the queue, so its length matters too."""
    for share in (scale / 100, scale):
        yield from _rows(max(1000, round(JOBS * scale)), share)


def _rows(count: int, share_of_pool: float) -> Iterator[Bounded | Figure]:
    with tempfile.TemporaryDirectory() as name:
        recording.write_recording(Path(name), share_of_pool, 1)
        add_finished(Path(name), count)
        usage = [*CONDOR_TUI, "--recording", name, "usage", "--json"]
        ours, peer = in_turns(
            partial(measure, usage),
            partial(measure, [sys.executable, "-c", _SUMS, str(Path(name, FILE_NAME))]),
        )
        expected = {owner: (jobs, seconds) for owner, jobs, seconds in json.loads(peer.output)}
        found = {
            row["name"]: (row["jobs"], round(row["core_hours"] * 3600))
            for row in json.loads(ours.output)
            if row["jobs"]
        }
        agree("each user's jobs and core seconds", found, expected)
        queued = round(recording.JOBS * share_of_pool)
        work = f"`usage` over {count:,} finished jobs, in a recording with {queued:,} queued"
        yield Figure(work, "s", ours.seconds, _TARGET_SECONDS)
        yield Bounded("The same", "s", ours.seconds, peer.seconds, "for SQLite's `sum`", None)
        yield Figure("Its memory", "MB", ours.peak_mb)
        for by in ("machine", "batch"):
            (other,) = in_turns(partial(measure, [*usage, "--by", by]))
            hours = sum(row["core_hours"] for row in json.loads(other.output))
            agree("the core seconds", round(hours * 3600), sum(s for _, s in expected.values()))
            yield Figure(f"The same by {by}", "s", other.seconds, _TARGET_SECONDS)


def add_finished(folder: Path, count: int) -> None:
    """Add a week's finished jobs to a recording."""
    with closing(Database(folder)) as database, database.using() as connection, connection:
        connection.execute("DELETE FROM finished")
        places = ", ".join("?" * (5 + len(FinishedJob._fields)))
        numbered = ((0, number, 0, 0, 0, *job) for number, job in enumerate(_jobs(count)))
        connection.executemany(f"INSERT INTO finished VALUES ({places})", numbered)


def _jobs(count: int) -> Iterator[FinishedJob]:
    """Twenty batches run at any time. One job in ten was evicted, and one in twenty failed."""
    chance, usual = random.Random(1), FinishedJob.of(finished())
    for number in range(count):
        batch = number // (20 * JOBS_PER_BATCH) * 20 + number % 20
        ended, seconds = NOW - _WEEK + number * _WEEK // count, chance.randrange(60, 20_000)
        earlier = chance.randrange(1, 5000) if chance.random() < 0.1 else 0
        succeeded, cores, memory = chance.random() > 0.05, 2 ** (batch % 4), 2048 << batch % 3
        started, mean_cores = ended - seconds, chance.uniform(0.1, 1)
        yield usual._replace(
            ended=ended, owner=f"user{batch % USERS}", accounting_group=f"group{batch % 10}",
            batch=f"analysis-{batch}", machine=f"node{chance.randrange(MACHINES)}.example.org",
            wait=chance.randrange(5000), first_started=started - earlier, earlier_ended=started,
            earlier_seconds=earlier, last_started=started, last_seconds=seconds,
            lost_seconds=earlier + seconds * (not succeeded), succeeded=int(succeeded),
            cores=cores, memory=memory, mean_cores=mean_cores, peak_cores=mean_cores,
            peak_memory=chance.randrange(500, 2000), request_cores=cores, request_memory=memory,
        )  # fmt: skip
