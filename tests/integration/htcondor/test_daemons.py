"""`daemons`, `reconfig` and `restart` on real daemons. The tests share one pool."""

import subprocess
import time
from contextlib import contextmanager
from functools import partial

import pytest

from scheduler_core import operations
from scheduler_core.model.actions import Reconfig, Restart
from scheduler_core.model.needs import Needs
from scheduler_core.operations.daemons import read_daemons
from scheduler_core.watchdog.config import WatchdogConfig
from scheduler_core.watchdog.watchdog import Watchdog
from tests.support.real_condor import (
    NEVER_RUNS,
    SECOND_SCHEDD,
    SERIES,
    SLEEPER,
    point_at,
    running_pool,
)
from tests.support.tui import running
from tests.support.waiting import wait_until

pytestmark = pytest.mark.each_release
SECOND = "second@localhost"


@pytest.fixture(scope="module")
def own_condor():
    with running_pool(SECOND_SCHEDD + "MASTER_BACKOFF_CONSTANT = 600") as pool:
        wait_until(lambda: pool.run("condor_status", "-master"), "the master's ad")
        yield pool


@pytest.fixture
def condor(own_condor, monkeypatch):
    return point_at(own_condor, monkeypatch)


def verdicts(pool):
    return {str(each.id): each for each in read_daemons(pool)[1]}


def problems(pool):
    return [each for each in operations.doctor(pool).findings if each.severity != "info"]


def switch_on(condor, entry):
    condor.run("condor_on", "-daemon", entry)
    wait_until(lambda: f'{entry} = "Alive"' in condor.run("condor_who", "-quick"), entry)


def crash_second_schedd(condor):
    schedd = condor.daemon("schedd", "second")
    wait_until(lambda: time.time() - schedd.create_time() > 3, "a run of a few seconds")
    schedd.kill()
    wait_until(lambda: "SCHEDD2_PID = 0" in condor.run("condor_who", "-quick"), "its exit")


def start_job(condor, description=SLEEPER):
    """The job's process."""
    condor.submit(description)

    def processes():
        return [it for it in condor.daemon("startd").children(True) if "600" in it.cmdline()]

    wait_until(lambda: "Busy" in condor.slots("Activity").values(), "the job")
    return wait_until(processes, "the job's process")[0]


@contextmanager
def configured(condor, lines):
    path = condor.folder / "condor_config"
    before = path.read_text()
    path.write_text(f"{before}{lines}\n")
    try:
        yield
    finally:
        path.write_text(before)


def test_a_busy_schedd_names_who_loads_it_now(condor, pool):
    """It comes first, while a short load is still much of the schedd's life."""
    cluster = condor.submit(NEVER_RUNS, 1500, user="bob")
    earlier = condor.submit(NEVER_RUNS, 1000, user="alice")
    loop = f"while [ -e editing ]; do condor_qedit {cluster} Edited $$ >/dev/null; done"
    (flag := condor.home("bob") / "editing").touch()
    with subprocess.Popen([*condor.become("bob"), "sh", "-c", loop], cwd=flag.parent):
        try:
            schedd = wait_until(
                lambda: (it := verdicts(pool)["schedd localhost"]).user == "bob@localhost" and it
            )
        finally:
            flag.unlink()
    how = "with submits and edits" if SERIES >= 25 else "going by queue size"
    assert how in schedd.headline and "alice" not in schedd.headline
    condor.run("condor_rm", cluster, earlier)
    condor.clear_queue()


def test_a_healthy_pool_is_quiet_and_a_dump_shows_the_same(condor, connect, cli, tmp_path):
    listed = cli("--condor", "daemons", "--json")
    kinds = [each["kind"] for each in listed.json]
    assert kinds == ["collector", "negotiator", "schedd", "schedd", "master", "startd"]
    for each in listed.json:
        assert each["healthy"] and each["version"].startswith(f"{SERIES}.")
        assert 0 <= each["uptime"] < 3600 and 0 <= each["load"] <= 1
    assert (listed.status, cli("--condor", "doctor").status) == (0, 0)

    alice = connect(condor, "alice")
    assert [each.is_healthy for each in verdicts(alice).values()] == [True] * 6
    assert "condor_q" not in [argv[0] for argv in alice.runner.calls]

    assert cli("--condor", "snapshot", tmp_path).status == 0
    saved = cli("--snapshot", tmp_path, "daemons", "--json").json
    keys = ("kind", "name", "version", "healthy")
    assert [[it[key] for key in keys] for it in saved] == [
        [it[key] for key in keys] for it in listed.json
    ]


def test_daemons_are_asked_only_by_a_question_that_names_them(condor, pool):
    def asks_daemons():
        return any("-statistics" in argv or "condor_who" in argv for argv in pool.runner.calls)

    operations.why(pool)
    assert pool.snapshot_for(Needs()).daemons is None and not asks_daemons()
    assert pool.snapshot_for(Needs().also("daemons")).daemons and asks_daemons()


@pytest.mark.parametrize("action", [Reconfig(), *map(Restart, ("schedd", "startd", "master"))])
def test_a_user_without_rights_is_denied(condor, connect, action):
    before = condor.run("condor_who", "-quick")
    (result,) = connect(condor, "alice").perform(action, ["localhost"])
    assert result.outcome == "denied" and "alice" in result.message
    assert condor.run("condor_who", "-quick") == before


def test_reconfig_takes_effect_and_a_slow_negotiator_names_who_ran_out_of_time(condor, cli, pool):
    with configured(condor, "NEGOTIATOR_MAX_TIME_PER_SUBMITTER = 0"):
        knob = ("condor_config_val", "-negotiator", "NEGOTIATOR_MAX_TIME_PER_SUBMITTER")
        assert cli("--condor", "reconfig", "localhost", "--dry-run").status == 0
        assert condor.run(*knob) != "0\n"
        done = cli("--condor", "reconfig", SECOND, "nowhere", "--json")
        assert done.outcomes == {SECOND: "done", "nowhere": "not-found"}
        assert condor.run(*knob) == "0\n"
        condor.submit(SLEEPER, user="bob")
        (slow,) = wait_until(lambda: problems(pool), "a cycle")
        assert slow.rule == "slow-negotiator"
        assert "(matching), and bob@localhost ran out of time" in slow.headline
        assert not verdicts(pool)["negotiator localhost"].is_healthy
    condor.clear_queue()
    assert cli("--condor", "reconfig", "localhost").status == 0
    wait_until(lambda: not problems(pool), "a quick cycle")


def test_a_configuration_that_kills_a_daemon_is_not_done(condor, pool):
    with configured(condor, "second.MAX_JOBS_RUNNING = many"):
        (result,) = pool.perform(Reconfig(), ["localhost"])
        assert result.outcome == "unknown" and "SCHEDD2 exited with status 4" in result.message
        assert "is down: it exited with status 4" in verdicts(pool)[f"schedd {SECOND}"].headline
        assert len(problems(pool)) == 1
        (result,) = pool.perform(Restart("schedd"), [SECOND])
        assert result.outcome == "wrong-state" and "is down" in result.message
    assert pool.perform(Restart("master"), ["localhost"])[0].outcome == "done"
    wait_until(lambda: len(condor.schedds()) == 2 and not problems(pool), "the schedds' ads")


def test_a_hung_schedd_is_told_once(condor, pool):
    pool.runner.before = lambda argv: 3
    with condor.frozen("schedd", "second"):
        schedd = verdicts(pool)[f"schedd {SECOND}"]
        assert not schedd.is_healthy and "it runs, so it is hung" in schedd.headline
        assert [each.rule for each in problems(pool)] == ["unreachable"]


def test_a_schedd_that_keeps_crashing_is_found_with_and_without_the_masters_log(condor, connect):
    addresses = partial(condor.run, "condor_status", "-schedd", "-af", "MyAddress")
    events = []
    watchdog = Watchdog(connect(condor, "alice"), WatchdogConfig(), None, events.append)
    watchdog.round()
    for crashes in (1, 2, 3):
        address = addresses()
        crash_second_schedd(condor)
        assert not verdicts(connect(condor, "alice"))[f"schedd {SECOND}"].is_running
        switch_on(condor, "SCHEDD2")
        wait_until(
            lambda old=address: condor.run("condor_status", "-schedd", "-af", "MyAddress") != old
        )
        found = [each.headline for each in problems(connect(condor))]
        assert len(found) == (crashes > 1)
        watchdog.round()
    assert "keeps restarting: 3 times" in found[0] and "signal 9" in found[0]
    assert [(each["event"], each["rule"]) for each in events] == [("appeared", "restarting-daemon")]


async def test_the_console_restarts_a_schedd_and_follows_it_to_its_new_port(condor, connect):
    condor.submit(schedd=SECOND, user="bob")
    pid = condor.daemon("schedd", "second").pid
    async with running(connect(condor), pane="Daemons") as terminal:
        await terminal.sees("master", SECOND)
        await terminal.go_to(SECOND)
        await terminal.press("r")
        await terminal.sees("Restart the schedd of 1 machine?")
        await terminal.press("y")
        await terminal.sees("1 done", "has restarted")
        assert condor.daemon("schedd", "second").pid != pid
        wait_until(lambda: condor.queue(schedd=SECOND))
        condor.submit(schedd=SECOND, user="testuser")
        await terminal.press("escape", "1")
        await terminal.sees("testuser", without=["stale"])
    condor.clear_queue()


@pytest.mark.parametrize("kind", ["startd", "master"])
def test_a_restart_kills_no_job_unless_it_may_evict(condor, cli, kind):
    job, startd = start_job(condor), condor.daemon("startd")
    (result,) = cli("--condor", "restart", "localhost", "--kind", kind, "--json").json
    assert result["outcome"] == "done" and "pending" in result["message"]
    wait_until(lambda: "1 retiring job" in cli("--condor", "daemons").out, "the startd's report")
    assert job.is_running() and condor.slots("State")["slot1_1@localhost"] == "Claimed"

    (result,) = cli("--condor", "restart", "localhost", "--kind", kind, "--evict", "--json").json
    assert result["message"].endswith("has restarted; it evicted 1 job")
    assert not job.is_running() and not startd.is_running()
    wait_until(lambda: len(condor.schedds()) == 2, "the schedds")
    condor.clear_queue()


def test_a_masters_restart_kills_no_local_job_and_takes_no_mistyped_name(condor, pool):
    condor.submit(SLEEPER + "universe = local")
    wait_until(lambda: list(condor.queue().values()) == ["2"], "the local job")
    refused, mistyped = pool.perform(Restart("master"), ["localhost", "typo@localhost"])
    assert (refused.outcome, mistyped.outcome) == ("wrong-state", "not-found")
    assert "1 job of the local universe" in refused.message
    condor.clear_queue()


def test_a_log_with_other_times_and_a_masters_restarts_are_no_fault(condor, pool):
    with configured(condor, 'DEBUG_TIME_FORMAT = "31/12/%y %H:%M:%S "'):
        for kind in ("master", "master", "master", "negotiator"):
            assert pool.perform(Restart(kind), ["localhost"])[0].outcome == "done"
            wait_until(lambda: len(condor.schedds()) == 2 and condor.slots(), "the daemons' ads")
            listed = verdicts(pool)
        assert listed["master localhost"].version
        assert listed["schedd localhost"].is_healthy and listed["startd localhost"].is_healthy
    assert pool.perform(Reconfig(), ["localhost"])[0].outcome == "done"


def test_a_job_that_limits_its_own_retirement_stops_a_restart_but_not_a_schedds(condor, pool, cli):
    job = start_job(condor, SLEEPER + "+MaxJobRetirementTime = 0")
    (result,) = pool.perform(Restart("startd"), ["localhost"])
    assert result.outcome == "wrong-state" and "any restart would evict it" in result.message
    previewed = cli("--condor", "restart", "localhost", "--kind", "startd", "--dry-run", "--json")
    assert previewed.outcomes == {"localhost": "wrong-state"}
    assert pool.perform(Restart("schedd"), ["localhost"])[0].outcome == "done"
    assert job.is_running()


def test_deliberate_restarts_are_no_fault(condor, pool):
    for kind in ("negotiator", "negotiator", "negotiator", "collector"):
        pid = condor.daemon(kind).pid
        (result,) = pool.perform(Restart(kind), ["localhost"])
        assert result.outcome == "done" and condor.daemon(kind).pid != pid, result.message
        if kind == "negotiator":
            assert verdicts(pool)["negotiator localhost"].is_healthy
