"""The daemon records its pool as pool.toml asks, in a process of its own."""

import signal
from contextlib import closing

import psutil
import pytest

from scheduler_core.model import Hold, JobStatus
from scheduler_core.operations.edit_pool_toml import draft_policy
from scheduler_core.pools import BadRequest
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.writing.store import RecordingStore
from tests.support.embedded import ONE_MACHINE, UNTIL_LET_GO, is_alive
from tests.support.waiting import wait_until

RECORDED = ONE_MACHINE + "[record]\nevery = 1\n"


def recorders(daemon):
    children = psutil.Process(daemon.process.pid).children()
    found = []
    for each in children:
        try:
            found += [each] * ("condor_tui.sources.daemon_recorder" in each.cmdline())
        except psutil.NoSuchProcess:
            continue
    return found


def moments(daemon):
    with closing(Recording(daemon.state / "recording")) as recording:
        return recording.moments()


def next_moment(daemon):
    """The time of a reading that began after this call."""
    known = len(moments(daemon))
    return wait_until(lambda: moments(daemon)[known + 1 :], "two more moments")[0].time


def test_with_no_table_nothing_is_recorded(daemon):
    daemon.run("true")
    assert not recorders(daemon)
    assert not (daemon.state / "recording").exists()


def test_an_empty_table_records_where_as_of_looks(start_daemon, cli):
    daemon = start_daemon(ONE_MACHINE + "[record]\n")
    (first,) = wait_until(lambda: moments(daemon), "a moment")
    daemon.end(signal.SIGTERM)
    assert "slot1@node1" in cli("--state", daemon.state, "slots", "--as-of", first.time).out
    assert (daemon.state / "recording").stat().st_mode & 0o777 == 0o700


def test_answers_as_of_a_moment_are_those_that_were_given_live(start_daemon, cli):
    daemon = start_daemon(RECORDED)
    next_moment(daemon)
    daemon.run("exit 3", "log = log")
    never = daemon.submit("true", "log = log\nrequirements = TARGET.OpSysAndVr == 1")
    running = daemon.submit(UNTIL_LET_GO, "log = log\nrequest_cpus = 4")
    daemon.until(running, JobStatus.RUNNING)
    waiting, held = (daemon.submit("true", "log = log") for _ in range(2))
    daemon.pool.act(Hold("to be looked at"), [held])
    wait_until(lambda: "MemoryUsage" in daemon.job(running).ad, "a measurement")

    def answers(*when):
        def ask(*words):
            ran = cli("--state", daemon.state, *words, "--json", *when)
            assert ran.out, ran.err
            return ran.json

        def only(names, rows):
            return [[row[name] for name in names.split()] for row in rows]

        return {
            "why": [ask("why", job) for job in (never, waiting, held)],
            "doctor": ask("doctor"),
            "queue": only("ClusterId JobStatus EnteredCurrentStatus Requirements", ask("queue")),
            "history": ask("history"),
            "events": ask("events"),
            "timeline": only("time step detail", ask("timeline", running)["steps"]),
            "usage": only("name jobs lost_core_hours", ask("usage")),
        }

    time = next_moment(daemon)
    live = answers()
    # A moment's time is rounded up, so what follows could else be dated before it.
    next_moment(daemon)
    daemon.let_go()
    daemon.until(waiting, JobStatus.COMPLETED)
    next_moment(daemon)
    assert answers("--as-of", time) == live
    assert [each["verdict"] for each in live["why"]] == ["never", "waiting", "held"]
    assert {"submitted", "started", "completed", "held"} <= {e["kind"] for e in live["events"]}
    assert len(live["history"]) == 1 < len(answers()["history"])


def test_a_new_policy_turns_it_on_changes_it_and_turns_it_off(daemon):
    draft_policy(daemon.pool, {"record.every": "1"}).apply(daemon.pool)
    next_moment(daemon)
    (first,) = recorders(daemon)
    daemon.config.write_text(RECORDED + 'keep = "2 d"\n')
    daemon.process.send_signal(signal.SIGHUP)
    with closing(Recording(daemon.state / "recording")) as recording:
        wait_until(lambda: recording.database.fact("keep") == 2 * 86400, "the new bound")
    assert not is_alive(first.pid)
    draft_policy(daemon.pool, {"record": ""}).apply(daemon.pool)
    wait_until(lambda: "no longer recording" in daemon.log.read_text(), "the recorder to stop")
    assert not recorders(daemon)


def test_no_policy_can_choose_the_folder(daemon, tmp_path):
    with pytest.raises(BadRequest, match=r"pool.toml:8: record.to: unknown key"):
        daemon.pool.replace_policy(RECORDED + f'to = "{tmp_path}/other"\n')


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_recorder_ends_with_the_daemon_though_jobs_go_on(start_daemon, number):
    daemon = start_daemon(RECORDED)
    daemon.until(daemon.submit(UNTIL_LET_GO), JobStatus.RUNNING)
    next_moment(daemon)
    (recorder,) = recorders(daemon)
    daemon.end(number)
    wait_until(lambda: not is_alive(recorder.pid), "the recorder to end")
    daemon.state = daemon.state.parent / "work" / ".." / "state"
    next_moment(daemon.start())


def test_a_recorder_that_hangs_or_dies_holds_nothing_up(start_daemon):
    daemon = start_daemon(RECORDED)
    next_moment(daemon)
    (recorder,) = recorders(daemon)
    recorder.suspend()
    daemon.run("true")
    recorder.kill()
    next_moment(daemon)
    assert daemon.log.read_text().count("the recorder ended with status -9") == 1
    (recorder,) = recorders(daemon)
    recorder.suspend()
    assert daemon.end(signal.SIGTERM) == 0
    assert not is_alive(recorder.pid)


def test_it_takes_the_recording_over_when_that_is_free(start_daemon, tmp_path):
    with closing(RecordingStore(tmp_path / "state" / "recording")):
        daemon = start_daemon(RECORDED)
        wait_until(lambda: recorders(daemon), "the recorder")
        daemon.run("sleep 2")
        assert not moments(daemon)
    next_moment(daemon)


def test_a_failure_is_logged_once_and_recording_resumes(start_daemon, tmp_path):
    (tmp_path / "state").mkdir(0o700)
    (tmp_path / "state" / "recording").touch()
    daemon = start_daemon(RECORDED)
    wait_until(lambda: "not recording" in daemon.log.read_text(), "the warning")
    daemon.run("sleep 3")
    (tmp_path / "state" / "recording").unlink()
    wait_until(lambda: "recording again" in daemon.log.read_text(), "the recovery")
    assert daemon.log.read_text().count("not recording") == 1
    assert moments(daemon)
