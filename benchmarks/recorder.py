"""`record` on real daemons with wide slots and wide jobs, of which 1% change each minute."""

import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks import wide, wide_jobs
from benchmarks.harness import CONDOR_TUI, Bounded, Figure, agree, measure
from benchmarks.wide_console import updates
from benchmarks.wide_pool import JOB_ATTRIBUTES
from scheduler_core.recording.format.database import FILE_NAME
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.writing.job_reader import FEW_JOBS
from tests.support.real_condor import RealCondor, running_pool
from tests.support.waiting import wait_until

# No cycle may follow the first, or the schedd would try to claim slots that do not exist.
_POOL = f"""{wide_jobs.POOL}
NEGOTIATOR_CYCLE_DELAY = 86400
CLASSAD_LIFETIME = 7200
SUBMIT_ATTRS = {" ".join(JOB_ATTRIBUTES)}
""" + "".join(f"{name} = {text}\n" for name, text in JOB_ATTRIBUTES.items())
#: After every job has had its turn to be read whole.
_STEADY_MINUTES = 32


def rows(scale: float) -> Iterator[Bounded | Figure]:
    with (
        wide.dump(scale, None) as slots,
        running_pool(_POOL) as pool,
        patch.dict(os.environ, pool.env),
        tempfile.TemporaryDirectory() as name,
    ):
        jobs = wide_jobs.fill(pool, max(10, round(wide_jobs.CLUSTERS * scale)))
        slot_count, folder = wide.fill(pool, slots), Path(name)
        size = f"{slot_count:,} wide slots and {jobs:,} wide jobs"
        minutes = jobs // FEW_JOBS + _STEADY_MINUTES
        command = [*wide.LIVE, "record", "--to", name]
        with updates(pool, slots, slot_count), closing(Recording(folder)) as recording:
            began, process = time.monotonic(), psutil.Popen(command, stderr=subprocess.DEVNULL)
            try:
                wait_until(recording.moments, "the first reading", 600)
                yield Figure(f"`record`'s first reading of {size}", "s", time.monotonic() - began)
                yield from _while_it_changes(pool, process, folder, jobs // 300, minutes)
                seen = len(recording.moments())
                wait_until(lambda: len(recording.moments()) > seen + 1, "two more readings", 300)
            finally:
                process.terminate()
                process.wait()
        past = [*CONDOR_TUI, "--recording", name]
        listed = measure([*past, "queue", "-af:j", "JobStatus"]).output.splitlines()
        agree("the queue", dict(line.split() for line in listed), pool.queue())
        kinds = [each["kind"] for each in json.loads(measure([*past, "events", "--json"]).output)]
        counts = {kind: kinds.count(kind) for kind in ("submitted", "held", "removed")}
        agree("the events", counts, dict.fromkeys(counts, minutes * (jobs // 300)))
        job = max(each for each, status in pool.queue().items() if status == "1")
        then, now = (measure([*source, "why", "--json", job]) for source in (past, wide.LIVE))
        agree("the verdict", *(json.loads(each.output)["verdict"] for each in (then, now)))
        yield Bounded("`why JOB` from that recording", "s", then.seconds, now.seconds, "live", None)


def _while_it_changes(
    pool: RealCondor, recorder: psutil.Process, folder: Path, count: int, minutes: int
) -> Iterator[Figure]:
    idle = [job for job, status in pool.queue().items() if status == "1"]
    random.Random(1).shuffle(idle)
    began, before, sizes = time.monotonic(), recorder.cpu_times(), []
    for minute in range(1, minutes + 1):
        pool.submit(wide_jobs.WIDE_JOB + "request_memory = 64000", count)
        for tool in "condor_hold", "condor_rm":
            pool.run(tool, *(idle.pop() for _ in range(count)))
        time.sleep(max(0, began + 60 * minute - time.monotonic()))
        sizes.append((folder / FILE_NAME).stat().st_size / 2**20)
    seconds, after = time.monotonic() - began, recorder.cpu_times()
    own, tools = (sum(after[at : at + 2]) - sum(before[at : at + 2]) for at in (0, 2))
    yield Figure("The recorder's own CPU after that", "%", 100 * own / seconds, 10)
    yield Figure("HTCondor's tools, which it runs", "%", 100 * tools / seconds)
    status = Path(f"/proc/{recorder.pid}/status").read_text()
    peak_kb = int(status.partition("VmHWM:")[2].split()[0])
    yield Figure("The recorder's peak memory", "MB", peak_kb / 1024, 500)
    yield Figure(f"Its size after {minutes} minutes", "MB", sizes[-1])
    later = (sizes[-1] - sizes[-1 - _STEADY_MINUTES]) / _STEADY_MINUTES * (24 * 60 - minutes)
    work = f"Its size after a day, at the rate of the last {_STEADY_MINUTES} minutes"
    yield Figure(work, "MB", sizes[-1] + later, 500)
