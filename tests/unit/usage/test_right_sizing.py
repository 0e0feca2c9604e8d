"""Which requests are offered, and to which jobs."""

from contextlib import closing

import pytest

from condor_tui.previews.right_size import preview_right_sizes
from scheduler_core.model import Feed, Job
from scheduler_core.pools import Unreachable
from scheduler_core.recording.pool import RecordedPool
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.recorder import Recorder
from scheduler_core.recording.writing.job_reader import FEW_JOBS
from scheduler_core.usage.report import read_usage
from scheduler_core.usage.totals import Grouping, Period
from tests.support import ads
from tests.support.finished_jobs import (
    HOUR,
    NOW,
    OVERSIZED,
    PoolWithHistory,
    finished,
    oversized_batch,
    queued,
)

MACHINES = [ads.slot("n1"), ads.slot("n2", 'OpSys = "WINDOWS"')]
GROWING = "RequestMemory = ifThenElse(NumJobStarts > 0, 32768, 16384)"


def size_of(history, queue=(), slots=MACHINES):
    (row,) = read_usage(PoolWithHistory(history, queue, slots), Grouping.BATCH, Period()).rows
    return row.right_size


def one_more(extra, **when):
    return finished(1, 99, extra=f"{OVERSIZED}; MemoryProvisioned = 16384; {extra}", **when)


def test_the_request_covers_the_peak_and_the_gain_is_on_the_machines_that_match():
    size = size_of(oversized_batch(), [queued(0)])
    assert (size.enough, size.at_once, size.more_at_once) == ({"Memory": 640}, (2, 8), 6)
    assert size_of(oversized_batch()).at_once == (4, 16)


def test_static_slots_gain_nothing_unless_more_of_them_match():
    static = "PartitionableSlot = false; Memory = "
    slots = [ads.slot("big", f"{static} 32768"), ads.slot("small", f"{static} 1024")]
    assert size_of(oversized_batch(), [queued(0)], slots).at_once == (1, 2)


def test_the_gain_is_unknown_without_slots():
    size = size_of(oversized_batch(), [queued(0)], slots=[])
    assert size.more_at_once is None
    assert "unknown" in size.gain


def test_cores_are_sized_by_the_time_that_the_job_could_compute():
    many = "RequestCpus = 8; CpusProvisioned = 8"
    assert size_of(oversized_batch(extra=many)).enough["Cpus"] == 1
    paused = f"{many}; CumulativeSuspensionTime = {HOUR * 5 // 6}"
    assert size_of(oversized_batch(extra=paused)).enough["Cpus"] == 3
    assert "Cpus" not in size_of(oversized_batch(extra=f"{many}; CpusUsage = 7.5")).enough


@pytest.mark.parametrize(
    "history",
    [
        oversized_batch(9),
        oversized_batch(extra="ExitCode = 1"),
        oversized_batch(extra="ResidentSetSize = 0"),
        oversized_batch(extra="JobUniverse = 12"),
        oversized_batch(extra=GROWING),
        oversized_batch(extra="RemoteWallClockTime = 5; LastRemoteWallClockTime = 5"),
        [*oversized_batch(9), one_more("ResidentSetSize = 0")],
        [*oversized_batch(), one_more("MemoryUsage = 7000")],
        [*oversized_batch(), one_more("MemoryUsage = 7000; ExitCode = 1; RequestMemory = 9000")],
        [
            *oversized_batch(),
            one_more("JobStatus = 3; CompletionDate = 0; LastHoldReasonCode = 34"),
        ],
    ],
)
def test_no_request_is_offered_that_the_finished_jobs_do_not_support(history):
    assert size_of(history) is None


def test_jobs_in_the_queue_raise_the_peak():
    going = queued(1, f"JobStatus = 2; JobCurrentStartDate = {NOW - HOUR}; MemoryUsage = 3000")
    assert size_of(oversized_batch(), [queued(0), going]).enough == {"Memory": 3840}
    killed = queued(1, "JobStatus = 5; HoldReasonCode = 34; MemoryUsage = 10")
    assert size_of(oversized_batch(), [queued(0), killed]) is None


def test_only_idle_jobs_that_ask_for_the_same_are_changed():
    others = (
        "RequestMemory = 8192", "RequestCpus = 4", GROWING, 'Cmd = "/bin/merge"', 'Owner = "bob"',
        'JobBatchName = "other"', "JobStatus = 5", "RequestDisk = RequestMemory * 1024",
    )  # fmt: skip
    queue = [queued(0), *(queued(proc, extra) for proc, extra in enumerate(others, 1))]
    pool = PoolWithHistory(oversized_batch(), queue, MACHINES)
    preview = preview_right_sizes(pool, Period(), [])
    assert pool.acts == []
    assert [str(each.subject) for each in preview.act(lambda *_: None)] == ["2.0"]
    assert [(act.attribute, act.expr.text, ids) for act, ids in pool.acts] == [
        ("RequestMemory", "640", [queue[0].id])
    ]


def test_a_fix_minds_peaks_from_before_the_period():
    history = [*oversized_batch(), one_more("MemoryUsage = 4096", start=NOW - 100 * HOUR)]
    pool = PoolWithHistory(history, [queued(0)], MACHINES)
    preview_right_sizes(pool, Period(NOW - 5 * HOUR), ["fits"]).act(lambda *_: None)
    assert pool.acts[0][0].expr.text == "5120"


def test_nothing_is_fixed_while_a_schedd_is_silent():
    pool = PoolWithHistory(oversized_batch(), [queued(0)], MACHINES)
    pool.feeds = (Feed(name="other", read_at=None, problem="timed out", schedd="other"),)
    with pytest.raises(Unreachable, match="other: timed out"):
        preview_right_sizes(pool, Period(), [])


def test_a_recording_of_a_long_queue_gives_the_answer_of_the_live_pool(tmp_path):
    first = queued(0).ad
    queue = [Job.of(first.updated({"ProcId": n})) for n in range(2 * FEW_JOBS + 5)]
    pool = PoolWithHistory(oversized_batch(), queue, MACHINES)
    with closing(Recorder(pool, tmp_path)) as recorder:
        recorder.record()
    with RecordedPool(Recording(tmp_path)) as past:
        (then,), (now,) = (read_usage(each, Grouping.BATCH, Period()).rows for each in (past, pool))
    assert then.totals == now.totals
    assert (then.right_size.at_once, len(then.right_size.idle)) == ((2, 8), 2 * FEW_JOBS + 5)
