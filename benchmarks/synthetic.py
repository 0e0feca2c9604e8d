"""A pool from tools/make-pool, and the same question put to us and to `condor_q`."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import CONDOR_TUI, Measured, agree, measure
from scheduler_core.matching.match import matches
from scheduler_core.pools import DumpPool
from tests.support.real_condor import HOME

_MAKE_POOL = Path(__file__).parents[1] / "tools" / "make-pool"
# A job's id, its autocluster's members if any, the slots that it accepts, and those that refuse it.
_SUMMARY_LINE = re.compile(r"^(\d+)\.\d+ +(?:\d+/\d+ +)?(\d+) +(\d+) ", re.MULTILINE)
_GROUPS_SAMPLED = 8


@dataclass(frozen=True)
class MadePool:
    folder: str

    def why(self, *subject: str) -> Measured:
        return measure([*CONDOR_TUI, "--snapshot", self.folder, "why", "--json", *subject])

    def condor_q(self, *options: str) -> Measured:
        files = ["-jobads", f"{self.folder}/jobs.ads", "-slotads", f"{self.folder}/slots.ads"]
        command = [f"{HOME}/bin/condor_q", "-allusers", *files, *options]
        return measure(command, {"CONDOR_CONFIG": "/dev/null"})


@contextmanager
def made_pool(jobs: float, slots: float, *options: str) -> Iterator[MadePool]:
    with tempfile.TemporaryDirectory() as folder:
        size = ["--jobs", str(round(jobs)), "--slots", str(round(slots))]
        subprocess.run([sys.executable, _MAKE_POOL, folder, *size, *options], check=True)
        yield MadePool(folder)


def counts_in(summary: Measured) -> dict[str, int]:
    """The number of slots that match, by cluster."""
    lines = _SUMMARY_LINE.findall(summary.output)
    return {cluster: int(accepted) - int(refusing) for cluster, accepted, refusing in lines}


def whole_queue(pool: MadePool) -> tuple[Measured, Measured]:
    """Our run and the peer's, which must count the same slots for every idle job."""
    ours, peer = pool.why(), pool.condor_q("-better-analyze:summary")
    counts, groups = counts_in(peer), json.loads(ours.output)
    differing = [
        group["jobs"][0]
        for group in groups
        if {counts.get(job.partition(".")[0]) for job in group["jobs"]} != {group["matching"]}
    ]
    agree("whether any job is idle", bool(groups), bool(counts))
    agree("the groups whose counts of matching slots differ", differing, [])
    return ours, peer


def whole_queue_alone(pool: MadePool) -> Measured:
    """Where the peer would take too long, a sample is held against evaluating each pair."""
    ours = pool.why()
    # In a process of its own, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as elsewhere:
        differing = elsewhere.submit(_miscounted, pool, ours).result()
    agree("the groups whose counts differ from plain evaluation", differing, [])
    return ours


def _miscounted(pool: MadePool, answer: Measured) -> list[str]:
    groups, dump = json.loads(answer.output), DumpPool(pool.folder).snapshot()
    sample = groups[:: max(1, len(groups) // _GROUPS_SAMPLED)]
    counts = {group["jobs"][-1]: group["matching"] for group in sample}
    return [
        str(job.id)
        for job in dump.jobs
        if (count := counts.get(str(job.id))) is not None
        and count != sum(matches(job.ad, slot.ad, dump.context) for slot in dump.slots)
    ]
