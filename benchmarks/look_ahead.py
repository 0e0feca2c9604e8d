"""`forecast` and `replay` on a dump of a busy, production-width pool."""

import json
import math
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import mean

from benchmarks import wide_pool
from benchmarks.harness import CONDOR_TUI, Bounded, Figure, agree, measure
from scheduler_core.classad import load_ads

SLOTS, IDLE, FINISHED, USERS, CLUSTER_SIZE = 10_000, 100_000, 500_000, 60, 50
_WEEK, _RECENT_JOBS = 7 * 86400, 20_000


def rows(scale: float) -> Iterator[Bounded | Figure]:
    slots, idle, finished = (round(each * scale) for each in (SLOTS, IDLE, FINISHED))
    with tempfile.TemporaryDirectory() as name:
        tui = [*CONDOR_TUI, "--snapshot", name]
        for size in (10 * CLUSTER_SIZE, CLUSTER_SIZE):
            write_queue(Path(name), slots, idle, size)
            ours, base = measure([*tui, "forecast", "--json"]), measure([*tui, "why", "--json"])
            starts = [each["start"] for each in json.loads(ours.output)]
            agree("the number of idle jobs", len(starts), idle // size * size)
            work = f"`forecast` for {idle:,} idle jobs in clusters of {size}, on {slots:,} slots"
            yield Figure(work, "s", ours.seconds, 30)
            yield Bounded("The same", "s", ours.seconds, base.seconds, "for `why`", None)
            yield Figure("Its memory", "MB", ours.peak_mb)
            yield Figure("The jobs that got a start", "%", 100 * mean(map(bool, starts)))

        write_week(Path(name), finished)
        week = ["--since", "8d", "--json"]
        ours = measure([*tui, "replay", *week, "--set", "CLAIM_WORKLIFE=0"])
        base = measure([*tui, "usage", *week])
        for result in ("actual", "changed"):
            counted = sum(e["jobs"] + e["not_started"] for e in json.loads(ours.output)[result])
            agree("the number of jobs", counted, sum(e["jobs"] for e in json.loads(base.output)))
        yield Figure(f"`replay` of a week with {finished:,} jobs", "s", ours.seconds, 300)
        yield Bounded("The same", "s", ours.seconds, base.seconds, "for `usage`", None)
        yield Figure("Its memory", "MB", ours.peak_mb)


def write_queue(folder: Path, slots: int, idle: int, cluster_size: int) -> None:
    """Every claimed slot has its job, and every user has a history."""
    now, chance = int(time.time()), random.Random(1)
    wide_pool.write(folder, slots, 0)
    claims = [ad for ad in load_ads(folder / "slots.ads").ads if "RemoteUser" in ad]
    running = (
        _job(
            10**6 + at,
            int(ad.string("RemoteUser").partition("@")[0].removeprefix("user")),
            now - 86400,
        )
        | {"JobStatus": 2, "RemoteHost": ad["Name"], "JobCurrentStartDate": ad["JobStart"]}
        | {"RequestCpus": ad["Cpus"], "RequestMemory": ad["Memory"], "ProcId": 0}
        for at, ad in enumerate(claims)
    )
    waiting = _clusters(
        idle, 2 * 10**6, lambda: now - chance.randrange(2 * 86400, 3 * 86400), cluster_size
    )
    _write(folder / "jobs.ads", ({**ad, "ServerTime": now} for ad in (*running, *waiting)))
    past = _clusters(_RECENT_JOBS * slots // SLOTS, 1, lambda: now - 2 * 86400)
    _write(
        folder / "history.ads", (_ended(ad, now - chance.randrange(7200), chance) for ad in past)
    )


def write_week(folder: Path, count: int) -> None:
    """The queue is empty, and the jobs came in clusters throughout the week."""
    now, chance = int(time.time()), random.Random(1)
    (folder / "jobs.ads").write_text("")
    jobs = _clusters(count, 1, lambda: now - chance.randrange(86400 // 2, _WEEK + 86400 // 2))
    _write(folder / "history.ads", (_ended(ad, None, chance) for ad in jobs))


def _job(cluster: int, user: int, submitted: int) -> wide_pool.Attributes:
    return wide_pool.JOB_ATTRIBUTES | {
        "MyType": '"Job"', "ClusterId": cluster, "AutoClusterId": cluster, "JobUniverse": 5,
        "Owner": f'"user{user}"', "User": f'"user{user}@example.org"', "Cmd": '"/bin/fit"',
        "QDate": submitted, "EnteredCurrentStatus": submitted, "JobStatus": 1, "DiskUsage": 100,
        "Requirements": wide_pool.REQUIREMENTS,
    }  # fmt: skip


def _clusters(
    count: int, first: int, submitted: Callable[[], int], size: int = CLUSTER_SIZE
) -> Iterator[wide_pool.Attributes]:
    for cluster, request in enumerate(wide_pool.requests(count // size), first):
        shared = _job(cluster, cluster % USERS, submitted()) | request
        yield from (shared | {"ProcId": proc} for proc in range(size))


def _ended(
    job: wide_pool.Attributes, at: int | None, chance: random.Random
) -> wide_pool.Attributes:
    """A user's jobs typically take from ten minutes to an hour and a half."""
    typical = 600 + 80 * (int(str(job["ClusterId"])) % USERS)
    seconds = min(30_000, round(typical * math.exp(chance.gauss(0, 0.5))))
    at = at or int(str(job["QDate"])) + chance.randrange(600) + seconds
    return job | {
        "JobStatus": 4, "ExitCode": 0, "NumJobStarts": 1, "CpusProvisioned": job["RequestCpus"],
        **dict.fromkeys(("JobStartDate", "JobCurrentStartDate"), at - seconds),
        **dict.fromkeys(("CompletionDate", "EnteredCurrentStatus"), at),
        **dict.fromkeys(("RemoteWallClockTime", "LastRemoteWallClockTime"), seconds),
    }  # fmt: skip


def _write(path: Path, ads: Iterable[wide_pool.Attributes]) -> None:
    with path.open("w") as file:
        for ad in ads:
            file.write("".join(f"{name} = {value}\n" for name, value in ad.items()) + "\n")
