"""A live schedd with a long queue of wide jobs: 150 attributes and a 4 KB environment each."""

import json
import os
import re
import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from unittest.mock import patch

from benchmarks import tui
from benchmarks.harness import Bounded, Figure, Measured, agree, in_turns, measure
from benchmarks.live import PEER, seconds_to_first_rows
from benchmarks.screen import on_screen
from benchmarks.wide import LIVE
from benchmarks.wide_console import ROUNDS, SETTLING_SECONDS, at_rest
from benchmarks.wide_pool import requests
from tests.support.real_condor import RealCondor, running_pool
from tests.support.waiting import wait_until

CLUSTERS, JOBS_PER_CLUSTER = 200, 500
#: The negotiator runs one cycle each time it starts, which gives the jobs their autoclusters.
POOL = """
SCHEDD_INTERVAL = 3600
NEGOTIATOR_INTERVAL = 3600
PERIODIC_EXPR_INTERVAL = 3600
UPDATE_INTERVAL = 300
MAX_JOBS_PER_OWNER = 1000000
"""

_ENVIRONMENT = " ".join(f"SETTING_{n}=/srv/software/release-{n}/{'lib/' * 12}" for n in range(48))
WIDE_JOB = f"""
executable = /bin/sleep
arguments = 7200 0.$(Process)
environment = "{_ENVIRONMENT}"
periodic_remove = JobStatus == 5 && time() - EnteredCurrentStatus > 7 * 86400
""" + "".join(f'+Workflow{n}Tag = "stage-{n}-$(Cluster)"\n' for n in range(72))
_JOB_ID = re.compile(r"^ *(\d+\.\d+) ", re.MULTILINE)


def rows(scale: float) -> Iterator[Bounded | Figure]:
    with running_pool(POOL) as pool, patch.dict(os.environ, pool.env):
        size = f"{fill(pool, max(10, round(CLUSTERS * scale))):,} wide jobs"
        yield from _commands(pool, size)
        first = median(seconds_to_first_rows() for _ in range(ROUNDS))
        yield Bounded(f"First rows of {size}", "s", first, measure(PEER).seconds, "`condor_q`", 0.5)
        with on_screen(LIVE) as screen:
            screen.wait_until(lambda: tui.is_examined(screen))
            screen.rest(SETTLING_SECONDS)
            yield from at_rest(screen, f"with {size}", scale)


def fill(pool: RealCondor, clusters: int) -> int:
    """Of every ten clusters, one is deferred and one is held."""
    for index, request in enumerate(requests(clusters)):
        lines = [WIDE_JOB, *(f"{name} = {value}" for name, value in request.items())]
        if index % 10 == 4:
            lines.append(f"deferral_time = {time.time() + 86_400:.0f}")
        user = ("alice", "bob")[index % 2]
        cluster = pool.submit("\n".join(lines), JOBS_PER_CLUSTER, user=user)
        if index % 10 == 9:
            pool.run("condor_hold", cluster, "-reason", "Cannot read the input file")
            pool.run("condor_qedit", cluster, "HoldReasonCode", "13")
    pool.run("condor_restart", "-negotiator")
    new = ("-constraint", "JobStatus == 1 && AutoClusterId =?= undefined", "-limit", 1, "-af:j")
    wait_until(lambda: not pool.run("condor_q", "-allusers", *new, "Owner"), "autoclusters")
    time.sleep(SETTLING_SECONDS)
    return clusters * JOBS_PER_CLUSTER


def _commands(pool: RealCondor, size: str) -> Iterator[Bounded | Figure]:
    statuses = pool.queue()
    idle, held = ({job for job in statuses if statuses[job] == wanted} for wanted in "15")
    job, analyze = max(idle), ["condor_q", "-allusers", "-better-analyze"]

    def beside(peer: list[str], *words: str) -> Iterator[Bounded | Figure]:
        run = partial(measure, [*LIVE, *words], may_end_with=words[0] == "doctor")
        ours, theirs = answers[:] = in_turns(run, partial(measure, peer))
        work, name = f"`{' '.join(words)}`, {size}", f"`{' '.join(peer)}`"
        yield Bounded(work, "s", ours.seconds, theirs.seconds, name, None)
        yield Figure("The same, peak memory", "MB", ours.peak_mb)

    answers = list[Measured]()
    yield from beside(PEER, "queue")
    agree("the jobs listed", *(set(_JOB_ID.findall(each.output)) for each in answers))
    yield from beside([*PEER, "-hold"], "holds", "--json")
    agree(
        "the held jobs",
        {job for each in json.loads(answers[0].output) for job in each["jobs"]},
        held,
    )
    yield from beside([*analyze, job], "why", "--json", job)
    agree("the job explained", json.loads(answers[0].output)["subject"], job)
    summary = ["condor_q", "-allusers", "-better-analyze:summary"]
    yield from beside(summary, "why", "--json")
    agree(
        "the idle jobs",
        {job for each in json.loads(answers[0].output) for job in each["jobs"]},
        idle,
    )
    yield from beside(summary, "doctor", "--json")
    named = {job for each in json.loads(answers[0].output) for job in each["subjects"]}
    agree("the held jobs that `doctor` misses", held - named, set())
