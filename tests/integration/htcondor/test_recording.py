"""Recording real daemons, and holding the past against answers that were taken live."""

import os
import random
import re
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from scheduler_core.pools import CondorPool
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.recorder import Recorder
from scheduler_core.recording.writing import job_reader, session
from tests.support.real_condor import NEVER_RUNS, SECOND_SCHEDD, SLEEPER
from tests.support.scripted_pool import stored_text
from tests.support.waiting import wait_until

QUICK = "executable = /bin/true\nrequest_memory = 64\n"
LIMITS = "GROUP_NAMES = physics\nGROUP_QUOTA_physics = 0\nLICENCE_LIMIT = 1\n"
JOBS = {
    "running": SLEEPER + 'concurrency_limits = licence\nenvironment = "TOKEN=hunter2"\n',
    "at a limit": SLEEPER + "concurrency_limits = licence\n",
    "no quota": SLEEPER + "accounting_group = physics\n",
    "no match": NEVER_RUNS,
    "misspelt": SLEEPER + "requirements = TARGET.HasFileTransfr\n",
    "too large": SLEEPER + "request_memory = 900 GB\n",
    "no room": SLEEPER + "request_cpus = 8\n",
    "held": QUICK + "should_transfer_files = yes\ntransfer_output_files = absent\n",
    "failing": "executable = /bin/false\nlog = failing.log\non_exit_remove = false\n"
    "on_exit_hold = NumJobStarts >= 4\nrequest_memory = 64\n",
    "finished": QUICK,
}
DURATION = re.compile(r"\d+ (s|min)( \d+ s)?\b")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "recording"


@contextmanager
def recorder_of(folder):
    """Gives a function that takes a reading afresh, and gives its time."""
    with CondorPool() as pool, closing(Recording(folder)) as recording:

        def record():
            with closing(Recorder(pool, folder)) as recorder:
                recorder.record()
            return recording.span[1]

        yield record


@contextmanager
def recording_process(folder):
    command = [sys.executable, "-m", "condor_tui", "--condor", "record", "--to", folder]
    process = psutil.Popen([*command, "--every", "1"], stderr=subprocess.PIPE, text=True)
    with process, closing(Recording(folder)) as recording:
        try:
            yield process, recording
        finally:
            if process.poll() is None:
                process.kill()


def wait_for_a_new_reading(recording):
    """The one under way may have begun earlier."""
    now = time.time()
    wait_until(lambda: len(recording.moments(since=now)) > 1, "a new reading")


@pytest.mark.each_release
@pytest.mark.parametrize("size", ["small", "large"])
def test_why_says_of_the_past_what_it_said_then(start_condor, cli, folder, monkeypatch, size):
    if size == "large":
        monkeypatch.setattr(session, "FEW_SLOTS", 0)
        monkeypatch.setattr(job_reader, "FEW_JOBS", 0)
    condor = start_condor(LIMITS)
    ids = {}
    for kind, text in JOBS.items():
        count = 1 if kind in ("running", "held", "failing", "finished") else 3
        ids[kind] = f"{condor.submit(text, count)}.{min(1, count - 1)}"
        if kind == "running":
            wait_until(lambda: "2" in condor.queue().values(), "the first job to run")
    wait_until(
        lambda: (
            [condor.queue().get(ids[k]) for k in ("held", "failing", "finished")]
            == ["5", "5", None]
        ),
        "the jobs to settle",
    )
    questions = [("why", job) for job in ids.values()]
    questions += [("why",), ("why", "slot1@localhost"), ("doctor",), ("limits",), ("history",)]

    def answers(*source):
        ran = (cli(*source, *words) for words in questions)
        return [(each.status, DURATION.sub("a while", each.out)) for each in ran]

    with recorder_of(folder) as record:
        # Claims and rejections come and go, so the pool must be seen to be the same throughout.
        def steady_moment():
            before, then = answers("--condor"), record()
            return (before, then) if before == answers("--condor") else None

        live, then = wait_until(steady_moment, "a steady pool", 300)
        condor.clear_queue()
        record()
    assert answers("--recording", folder, "--as-of", then) == live
    assert len({out for _, out in live}) == len(questions)
    assert cli("--recording", folder, "queue", "-af", "Owner").out == ""
    stored = stored_text(folder)
    assert ("HasFileTransfr" in stored, "hunter2" in stored) == (True, False)
    assert not re.search(r">#\d+#\d+#(?!\.\.\.)", stored), "a claim id"


@pytest.mark.each_release
@pytest.mark.each_release
def test_a_policy_hold_and_a_reconnection_are_told_as_they_were(start_condor, cli, folder):
    condor = start_condor("PERIODIC_EXPR_INTERVAL = 1")
    with recorder_of(folder) as record:
        record()
        policy = "periodic_hold = JobStatus == 2 && time() - JobCurrentStartDate > 3"
        held = f"{condor.submit(SLEEPER + policy)}.0"
        lasting = f"{condor.submit(SLEEPER)}.0"
        wait_until(lambda: lasting in condor.slots("JobId").values(), "the run")
        wait_until(lambda: condor.queue()[held] == "5", "the hold")
        started = int(condor.queue("JobCurrentStartDate")[lasting])
        wait_until(lambda: time.time() > started + 3)
        condor.run("condor_restart", "-fast", "-daemon", "schedd")
        log = condor.folder / "log" / "ShadowLog"
        wait_until(lambda: "Reconnect SUCCESS" in log.read_text(), "the reconnection")
        record()
    for job, kinds in (held, ["started", "held"]), (lasting, ["started"]):
        events = cli("--recording", folder, "events", job, "--json").json
        assert [each["kind"] for each in events if each["kind"] != "gap"] == ["submitted", *kinds]
        assert "times" not in str(events)

    condor.run("condor_rm", lasting)
    ended = wait_until(lambda: condor.run("condor_history", "-af", "EnteredCurrentStatus"))
    (row,) = cli("--condor", "usage", "--by", "machine", "--json").json
    assert row["name"] == "localhost"
    assert row["core_hours"] * 3600 == pytest.approx(int(ended) - started, abs=2)


def test_a_restart_of_the_collector_changes_no_machine_and_no_problem(start_condor, cli, folder):
    condor = start_condor("UPDATE_INTERVAL = 15")
    condor.submit(JOBS["too large"])
    with recording_process(folder) as (_, recording):
        wait_for_a_new_reading(recording)
        condor.run("condor_restart", "-daemon", "collector")
        wait_until(lambda: "restarted" in [each.kind for each in recording.events()], "a restart")
        wait_until(lambda: condor.run("condor_status", "-af", "Name", check=False), "the slots")
        wait_for_a_new_reading(recording)
        events = recording.events()
    assert not [each for each in events if each.kind in ("gone", "joined")]
    assert [each.kind for each in events if "never run" in each.text] == ["raised"]


def test_events_tell_what_was_done_to_each_job(condor, cli, folder):
    def reach(job, status):
        wait_until(lambda: condor.queue().get(job) == status, f"status {status}")

    def wait_for_the_next_second():
        """An ad's dates count whole seconds, so only then does what follows come after the run."""
        wait_until(lambda: time.time() > int(condor.queue("JobCurrentStartDate")[job]) + 1)

    with recorder_of(folder) as record:
        record()
        job, quick = f"{condor.submit(SLEEPER)}.0", f"{condor.submit(QUICK)}.0"
        reach(quick, None)
        for tool, status in (
            ("condor_reschedule", "2"),
            ("condor_hold", "5"),
            ("condor_release", "2"),
        ):
            condor.run(tool, *[job] * (tool != "condor_reschedule"))
            reach(job, status)
            record()
        wait_for_the_next_second()
        condor.run("condor_vacate_job", job)
        wait_until(lambda: condor.queue("NumShadowStarts")[job] == "3", "another run")
        record()
        wait_for_the_next_second()
        assert cli("--condor", "rm", job, "--yes").status == 0
        reach(job, None)
        record()

    def kinds(subject):
        return [
            each["kind"] for each in cli("--recording", folder, "events", subject, "--json").json
        ]

    assert [kind for kind in kinds(quick) if kind != "gap"] == ["submitted", "started", "completed"]
    assert [kind for kind in kinds(job) if kind != "gap"] == [
        "submitted", "started", "held", "released", "started", "evicted", "started", "action",
        "removed",
    ]  # fmt: skip


@pytest.mark.each_release
def test_the_recording_outlasts_the_history_of_two_schedds(start_condor, cli, folder):
    condor = start_condor(SECOND_SCHEDD + "MAX_HISTORY_LOG = 20000\nMAX_HISTORY_ROTATIONS = 1\n")
    expected = []
    with recorder_of(folder) as record:
        for _ in range(6):
            for schedd in condor.schedds():
                cluster = condor.submit(NEVER_RUNS, 4, schedd=schedd)
                expected += [f"{schedd}#{cluster}.{proc}" for proc in range(4)]
            condor.clear_queue()
            record()
        record()

    def history(*source):
        listed = cli(*source, "history", "-af", "GlobalJobId").out.split()
        return sorted(each.rpartition("#")[0] for each in listed)

    assert history("--recording", folder) == sorted(expected)
    assert len(history("--condor")) < len(expected)
    assert cli("--recording", folder, "why", expected[-1]).out.startswith(f"{expected[-1]}  Done")


def test_one_schedds_last_record_does_not_end_anothers_history(start_condor, cli, folder):
    condor = start_condor(SECOND_SCHEDD)
    with recorder_of(folder) as record:
        for schedd in condor.schedds():
            condor.submit(f"{NEVER_RUNS}+QDate = 1700000000\n", 10, schedd=schedd)
        assert len({condor.queue("QDate", each)["1.0"] for each in condor.schedds()}) == 1
        condor.run("condor_rm", "-all")
        wait_until(lambda: not condor.queue(), "an empty queue")
        record()
        condor.clear_queue()
        record()
    assert len(cli("--recording", folder, "history", "-af", "ProcId").out.split()) == 20


def test_a_schedd_that_is_off_shows_as_silent_and_its_restart_as_an_event(
    start_condor, cli, folder
):
    condor = start_condor()
    job = f"{condor.submit()}.0"
    with recording_process(folder) as (_, recording):
        wait_for_a_new_reading(recording)
        condor.run("condor_off", "-fast", "-daemon", "schedd")
        [silent, *_] = wait_until(lambda: [m for m in recording.moments() if m.has_silent_feed])
        condor.run("condor_on", "-daemon", "schedd")
        wait_until(lambda: "restarted" in [each.kind for each in recording.events()], "a restart")
    ran = cli("--recording", folder, "--as-of", silent.time, "why", job)
    assert (ran.status, ran.out, "localhost: " in ran.err) == (3, "", True)
    assert job not in [each.subject for each in recording.events() if each.kind != "submitted"]


def test_two_pools_of_one_machine_are_told_apart(condor, cli, folder, monkeypatch, tmp_path):
    job = f"{condor.submit()}.0"
    with recorder_of(folder) as record:
        record()
        assert cli("--condor", "hold", job, "--yes").status == 0
        (change,) = cli("--condor", "audit", "--json").json
        link, other = tmp_path / "link", tmp_path / "other"
        link.symlink_to(condor.env["CONDOR_CONFIG"])
        other.write_text(link.read_text())

        monkeypatch.setenv("CONDOR_CONFIG", str(other))
        for words in (["record", "--to", folder], ["audit", change["id"], "--undo", "--yes"]):
            ran = cli("--condor", *words)
            assert (ran.status, str(other) in ran.err) == (2, True)
        assert cli("--condor", "edit", job, "Note", "1", "--yes").status == 0

        monkeypatch.setenv("CONDOR_CONFIG", str(link))
        assert cli("--condor", "audit", "--json").json == [change]
        record()
    events = cli("--recording", folder, "events", "--json").json
    (action,) = [each["text"] for each in events if each["kind"] == "action"]
    assert change["id"] in action


def test_a_second_record_is_refused_and_a_signal_ends_the_first(condor, cli, folder):
    with recording_process(folder) as (process, recording):
        wait_for_a_new_reading(recording)
        second = subprocess.run(process.cmdline(), capture_output=True, text=True, timeout=60)
        assert (second.returncode, "already recording" in second.stderr) == (1, True)
        assert cli("--recording", folder, "queue").status == 0
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def test_kill_9_loses_nothing_that_was_recorded(condor, cli, folder):
    chance, seen, clusters = random.Random(1), set(), []
    journal = folder / "recording.db-journal"
    for _ in range(5):
        with recording_process(folder) as (process, recording):
            clusters.append(condor.submit(count=chance.randint(2, 30)))
            condor.run("condor_rm", f"{clusters[-1]}.0")
            wait_until(lambda: f"{clusters[-1]}.0" not in condor.queue())
            wait_for_a_new_reading(recording)
            seen |= {moment.time for moment in recording.moments()}
            deadline = time.monotonic() + 10
            while not os.path.exists(journal) and time.monotonic() < deadline:
                pass  # The kill is to land inside a transaction, which is over in milliseconds.
            process.kill()
            process.wait()
            assert seen <= {moment.time for moment in recording.moments()}
        assert cli("--recording", folder, "queue", clusters[-1], "-af", "ProcId").out[:2] == "1\n"
    with closing(sqlite3.connect(folder / "recording.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    ours = ("--constraint", f"ClusterId >= {clusters[0]}", "-af", "ClusterId")
    assert sorted(map(int, cli("--recording", folder, "history", *ours).out.split())) == clusters


def test_record_outlives_a_file_that_cannot_grow(condor, cli, folder):
    with recording_process(folder) as (process, recording):
        wait_for_a_new_reading(recording)
        limit = (folder / "recording.db").stat().st_size
        process.rlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        cluster = condor.submit(f'{NEVER_RUNS}+Notes = "{random.Random(1).randbytes(9000).hex()}"')
        assert any("not recording: cannot write" in line for line in process.stderr)
        assert cli("--recording", folder, "queue").status == 0
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert any("recording again" in line for line in process.stderr)
        wait_for_a_new_reading(recording)
    assert cli("--recording", folder, "queue", "-af", "ClusterId").out == f"{cluster}\n"
