"""Timelines from event logs in HTCondor's forms, and from ads alone."""

import random
import time

import pytest

from scheduler_core.model import JobId
from scheduler_core.pools.story.events import Sieve
from scheduler_core.pools.story.timeline import Chronicler
from tests.support.file_pool import FilePool, own_job

SUBMITTED = 1_798_761_000  # ten minutes before a new year, in UTC
LIFE = [
    (0, 0, "Job submitted from host: <127.0.0.1:1>"),
    (30, 1, "Job executing on host: <127.0.0.1:2?alias=n1>\n\tSlotName: slot1@n1\n\tCpus = 1"),
    (40, 6, "Image size of job updated: 5092\n\t3  -  MemoryUsage of job (MB)"),
    (900, 4, "Job was evicted.\n\t(0) CPU times\n\t0  -  Run Bytes Sent By Job\n"
             "\tPartitionable Resources :    Usage\n\t   Memory (MB)          :        3"),
    (900, 12, "Job was held.\n\tout of memory, like 000 (007.003.000) \n\tCode 34 Subcode 0"),
    (1500, 13, "Job was released.\n\tvia condor_release"),
    (1600, 1, "Job executing on host: <127.0.0.1:2?alias=n2>"),
    (1700, 5, "Job terminated.\n\t(0) Abnormal termination (signal 9)\n\t(0) No core file"),
]  # fmt: skip
TOLD = [
    (0, "submitted", ""),
    (30, "started", "on slot1@n1"),
    (900, "evicted", ""),
    (900, "held", "out of memory, like 000 (007.003.000) (code 34/0)"),
    (1500, "released", "via condor_release"),
    (1600, "started", "on n2"),
    (1700, "failed", "killed by signal 9 (SIGKILL)"),
]
ISO = "%Y-%m-%d %H:%M:%S"


def log_of(life=LIFE, form=ISO, offset=0, procs=(3,)):
    return "".join(
        f"{code:03d} (007.{proc:03d}.000) "
        f"{time.strftime(form, time.gmtime(SUBMITTED + after + offset))} {text}\n...\n"
        for after, code, text in life
        for proc in procs
    )


def told(folder, log, **attributes):
    (folder / "log").write_bytes(log.encode())
    ended = {"JobStatus": 4, "EnteredCurrentStatus": SUBMITTED + 1700, "ExitBySignal": True}
    job = own_job(7, 3, QDate=SUBMITTED, UserLog=str(folder / "log"), **ended | attributes)
    timeline = Chronicler(FilePool()).timeline(job)
    return [(s.time - SUBMITTED, s.kind, s.detail) for s in timeline.steps], timeline.gap


@pytest.mark.parametrize(
    ("form", "offset"),
    [
        (ISO, 0),
        (ISO, 19_800),
        ("%m/%d %H:%M:%S", 0),
        ("%m/%d %H:%M:%S", -8 * 3600),
        ("%Y-%m-%dT%H:%M:%S.250Z", 0),
    ],
)
def test_every_date_format_and_zone_gives_the_same_story(tmp_path, form, offset):
    assert told(tmp_path, log_of(LIFE, form, offset, procs=(0, 3, 30))) == (TOLD, "")


def test_crlf_and_an_earlier_job_of_that_number_change_nothing(tmp_path):
    log = log_of(offset=-3600) + log_of()
    assert told(tmp_path, log.replace("\n", "\r\n")) == (TOLD, "")


def test_the_ad_fills_in_what_the_log_lacks(tmp_path):
    steps, gap = told(tmp_path, log_of(LIFE[5:7]), LastMatchTime=SUBMITTED + 1600, ExitSignal=9)
    assert steps == [TOLD[0], TOLD[4], (1600, "matched", "to n2"), *TOLD[5:]]
    assert "first events were not found" in gap


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (log_of(offset=-5 * 86_400), "has no event of this job"),
        ("\0\xff" * 99, "has no event of this job"),
        ('<c>\n<a n="MyType"><s>SubmitEvent</s></a>\n</c>\n', "XML or JSON"),
    ],
    ids=["stale", "binary", "xml"],
)
def test_with_no_usable_log_it_is_partial_and_says_why(tmp_path, log, cause):
    steps, gap = told(tmp_path, log, ExitSignal=9, NumJobStarts=2, LastHoldReason="too big")
    assert steps == [TOLD[0], TOLD[-1]]
    assert all(words in gap for words in (cause, "started 2 times", "too big"))


def test_a_log_may_arrive_in_any_pieces():
    chance, whole = random.Random(1), log_of(procs=(2, 3, 4)).encode()
    for longest in (1, 7, 200):
        sieve, found, at = Sieve(JobId(7, 3)), b"", 0
        while at < len(whole):
            size = chance.randint(1, longest)
            found, at = found + sieve(whole[at : at + size]), at + size
        assert found == log_of().encode()
