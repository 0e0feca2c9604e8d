"""Searching and following logs, with the real awk on files that the test writes."""

import random

import pytest

from scheduler_core.job_log.log_search import LogLine, LogSearch
from scheduler_core.job_log.log_tail import GAP, LogFollower, job_logs
from scheduler_core.model import JobRef
from scheduler_core.model.daemon_log import LogId, LogKind
from tests.support.log_pool import LogPool

SCHEDD = LogId(LogKind.SCHEDD)


@pytest.fixture
def pool(tmp_path):
    return LogPool(tmp_path)


def follow(pool, logs=(SCHEDD,), most=100, **search):
    follower = LogFollower(pool, logs, LogSearch(**search), most)
    return lambda: [line.text for line in follower.read()]


def test_only_a_jobs_own_id_is_found(pool):
    own = [
        "job 1.0", "Job 1.0.", "(1.0) (77): hello", "for 1.0: none", "slot1_1[1.0]: x", "1.0 first",
        "ap#1.0#179", "Job 1.0 set to execute", "ID:1.0", "Request 00001.00000: autocluster 1",
    ]  # fmt: skip
    others = [
        "job 11.0", "job 1.01", "job 1.00", "job 21.0.", "<10.1.0.5:9618>", "<1.0.0.1>", "1x0",
        "<10.0.1.0:9618>", "Version: 25.1.0", "took 1.0 seconds", "load 1.0%", "12:00:1.0 x",
        "/opt/tool-1.0/bin", "Request 00011.00000: autocluster 1",
    ]  # fmt: skip
    pool.write("schedd", *others, *own)
    assert follow(pool, job=JobRef(1, 0))() == own
    assert "job 1.01" in follow(pool, job=JobRef(1))()


@pytest.mark.parametrize("word", [*r"\.^$*+?(){}[]|&/'-", "$(x)", "a{2}", "[a-z]", "é", "\\n"])
def test_a_word_is_text_and_not_a_pattern(pool, word):
    pool.write("schedd", "aa", f"A{word.upper()}B", "n")
    assert follow(pool, words=[word])() == [f"A{word.upper()}B"]


def test_any_bytes_stay_in_their_line(pool):
    (pool.folder / "schedd").write_bytes(b"a\0b\r\n\xff\x1b[2J\x0c\n\n" + b"x" * 10**6 + b"\nhalf")
    read = follow(pool)
    assert read() == ["a?b", "\udcff\x1b[2J\x0c", "", "x" * 8000 + "..."]
    pool.write("schedd", " a line")
    assert read() == ["half a line"]


def test_errors_are_told_from_harmless_lines(pool):
    errors = [
        "ERROR: no",
        "File transfer failed (status=0).",
        "PERMISSION DENIED to x",
        "10 failed",
    ]
    harmless = ["logging: D_ALWAYS D_ERROR", "0 were paused, 0 failed to load", "terror"]
    harmless += ["(pid:7) Error file: job.err", "Failed to open '.update.ad' to read update ad"]
    pool.write("schedd", *errors, *harmless)
    assert follow(pool, only_errors=True, most=4)() == errors
    assert [t for t in errors + harmless if LogLine(SCHEDD, ("", 0), t).is_error] == errors


def test_the_rotated_file_is_read_only_with_reason(pool):
    pool.write("schedd", "one", "two")
    assert (follow(pool)(), pool.fetched) == (["one", "two"], ["schedd"])
    began = pool.rotate("schedd")
    pool.write("schedd", "three")
    assert (follow(pool, most=2)(), pool.fetched[1:]) == ([began, "three"], ["schedd"])
    assert follow(pool, most=3)() == ["two", began, "three"]
    assert follow(pool, words=["one"])() == ["one"]


@pytest.mark.parametrize("seed", range(3))
def test_following_neither_repeats_nor_loses_a_line(pool, seed):
    chance, written = random.Random(seed), []
    pool.write("schedd")
    read = follow(pool, most=1)
    seen = read()
    for _ in range(25):
        for may_rotate in (False, bool(seen)):
            written += [pool.rotate("schedd")] if may_rotate and chance.random() < 0.4 else []
            lines = chance.choices(["same", "same", "other"], k=chance.randrange(4))
            pool.write("schedd", *lines)
            written += lines
        seen += read()
    assert seen == written


def test_lost_lines_are_owned_up_to_and_old_ones_are_not_repeated(pool):
    pool.write("schedd", "one")
    read = follow(pool)
    read()
    pool.write("schedd", "lost")
    first, second = pool.rotate("schedd"), pool.rotate("schedd")
    assert read() == [GAP, first, second]
    (pool.folder / "schedd").write_text("")
    assert read() == []
    pool.write("schedd", "afresh")
    assert read() == [GAP, "afresh"]
    assert read() == []


def starter(pid, job):
    head = f"(pid:{pid}) " if pid else ""
    texts = ("** condor_starter STARTING UP", "setting up", f"Job {job} set to run", "exited")
    return [f"{head}{text}" for text in texts]


@pytest.mark.parametrize("has_pids", [True, False])
@pytest.mark.parametrize("rotated_at", range(9, 13))
@pytest.mark.parametrize("is_followed", [True, False])
def test_a_job_has_its_stretch_of_a_starters_log(pool, has_pids, rotated_at, is_followed):
    jobs = ["11.0", "1.1", "1.0", "1.01", "2.0", "3.0", "4.0", "1.0", "5.0"]
    runs = [starter(pid * has_pids, job) for pid, job in enumerate(jobs, 1)]
    lines = [line for run in runs for line in run]
    read, seen = follow(pool, [LogId(LogKind.STARTER, "node", "slot1")], job=JobRef(1, 0)), []
    pool.write("slot1", *lines[:rotated_at])
    seen += read() if is_followed else []
    pool.rotate("slot1")
    pool.write("slot1", *lines[rotated_at:])
    assert [line for line in seen + read() if "new log" not in line] == runs[2] + runs[7]


def test_starters_that_overlap_are_told_apart_and_the_others_are_cut_away(pool):
    before, own, after = starter(3, "3.0"), starter(1, "1.0"), starter(2, "2.0")
    child = "(pid:9) DoDownload failed"
    many = [line for pid in range(10, 500) for line in starter(pid, "7.0")]
    pool.write("slot1", *many, *before[:3], *own[:2], child, before[3], own[2])
    pool.write("slot1", *after[:3], own[3], after[3], *many)
    read = follow(pool, [LogId(LogKind.STARTER, "node", "slot1")], job=JobRef(1, 0))
    assert read() == [*own[:2], child, *own[2:]]
    assert pool.lines_sent < 30


def test_each_slot_that_a_job_ran_on_is_read_and_the_lines_are_in_order_of_time(pool):
    pool.write("schedd", "12/31/26 23:59:58 Started shadow for job 1.0 on slot1_1@node <a>")
    pool.write("shadow", "01/01/27 00:00:01 (1.0) evicted")
    pool.write("slot1_1", "12/31/26 23:59:59 Job 1.0 set to run", "with no time")
    read = follow(pool, job_logs(""), job=JobRef(1, 0))
    assert [text.split()[-1] for text in read()] == ["<a>", "run", "time", "evicted"]
    pool.write("schedd", "01/01/27 00:00:02 match (slot2@node <a> for al) switching to job 1.0")
    pool.write("slot2", "01/01/27 00:00:03 Job 1.0 runs again")
    assert [text.split()[-1] for text in read()] == ["1.0", "again"]
