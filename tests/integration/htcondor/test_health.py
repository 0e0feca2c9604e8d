"""The pool's health and `config`, on HTCondor's daemons."""

import re

import pytest

from scheduler_core import operations
from scheduler_core.pools import CondorPool
from tests.support.real_condor import SECOND_STARTD, SLEEPER
from tests.support.waiting import wait_until

QUICK_EXPIRY = "CLASSAD_LIFETIME = 25\nNEGOTIATOR_ATTRS = ClassAdLifetime\nClassAdLifetime = 900\n"
STOCK_TIMERS = "NEGOTIATOR_INTERVAL = 60\nNEGOTIATOR_CYCLE_DELAY = 20\n"


def findings(cli, *source):
    return {each["rule"]: each for each in cli(*source or ["--condor"], "doctor", "--json").json}


def problems(cli, *source):
    return {rule for rule, each in findings(cli, *source).items() if each["severity"] != "info"}


@pytest.mark.each_release
def test_a_busy_healthy_pool_raises_no_alarm_live_or_saved(condor, cli, tmp_path):
    condor.submit(SLEEPER, 2, user="bob")
    condor.submit("executable = /bin/true\nrequest_memory = 64", 3)
    wait_until(lambda: list(condor.queue().values()) == ["2", "2"], "the short jobs to end")
    assert problems(cli) == set()
    assert cli("--condor", "snapshot", tmp_path).status == 0
    assert {"negotiators.ads", "history.ads", "users.ads"} <= {p.name for p in tmp_path.iterdir()}
    for rule in ("recovery-time", "negotiation-interval"):
        assert findings(cli, "--snapshot", tmp_path)[rule]["fix"] == findings(cli)[rule]["fix"]
    assert problems(cli, "--snapshot", tmp_path) == set()
    assert (
        cli("--snapshot", tmp_path, "config", "update_interval", "--json").json[0]["value"] == "5"
    )


def test_config_gives_each_daemons_value_and_file(start_condor, cli):
    condor = start_condor(SECOND_STARTD + "second.UPDATE_INTERVAL = 7\nLINES @=end\na\nb\n@end\n")
    wait_until(lambda: condor.run("condor_status", "-master", "-af", "Name"), "the master's ad")
    answers = cli("--condor", "config", "update_interval", "--json").json
    assert [(each["daemon"], each["value"], each["differs"]) for each in answers] == [
        *((daemon, "5", False) for daemon in ("collector", "negotiator", "schedd", "master")),
        ("startd", "5", True),
        ("startd", "7", True),
    ]
    file, line = answers[-1]["source"].split(", line ")
    assert file == str(condor.folder / "condor_config")
    assert "= 7" in (condor.folder / "condor_config").read_text().splitlines()[int(line) - 1]
    assert {each["value"] for each in cli("--condor", "config", "LINES", "--json").json} == {"a\nb"}
    unset = cli("--condor", "config", "NO_SUCH_KNOB")
    assert (unset.status, unset.out.count("(not defined)")) == (0, 6)
    assert cli("--condor", "config", "-dump").status == 2
    with condor.frozen("startd", "second"):
        partial = cli("--condor", "config", "START")
    assert (partial.status, partial.out.count("<Default>")) == (3, 5)
    assert "startd second@localhost" in partial.err


def test_a_black_hole_is_found_in_the_history_and_a_drain_ends_it(start_condor, cli):
    condor = start_condor(SECOND_STARTD)
    for user in ("alice", "bob"):
        for startd in ("localhost", "second@localhost"):
            status = int(startd != "localhost")
            condor.submit(
                f"executable = /bin/sh\narguments = \"-c 'exit {status}'\"\nrequest_memory = 64\n"
                f'requirements = splitSlotName(TARGET.Name)[1] == "{startd}"',
                3,
                user=user,
            )
    wait_until(lambda: not condor.queue(), "the jobs to end", 180)
    hole = findings(cli)["black-hole"]
    assert (hole["subjects"], hole["fix"]["actions"]) == (["second@localhost"], ["drain"])
    assert "6 of 6 runs" in hole["headline"]
    assert cli("--condor", "drain", "second@localhost").status == 0
    wait_until(lambda: "black-hole" not in findings(cli), "the finding to clear")


@pytest.mark.timeout(600)
def test_a_hung_negotiator_and_an_expired_machine_are_noticed(start_condor):
    condor = start_condor(SECOND_STARTD + QUICK_EXPIRY)
    with CondorPool() as pool:

        def rules():
            found = operations.doctor(pool).findings
            return {each.rule: each for each in found if each.severity != "info"}

        assert rules() == {}
        with condor.frozen("startd", "second"):
            gone = wait_until(lambda: rules().get("vanished-machine"), "the ads to expire", 180)
            assert gone.subjects == ("second@localhost",)
            assert "did not answer" in pool.config("START", startds=gone.subjects)[0].problem
        wait_until(lambda: not rules(), "the machine's return")
        with condor.frozen("negotiator"):
            wait_until(lambda: "late-negotiation" in rules(), "lateness")
            condor.submit(SLEEPER)
            [answer] = operations.why(pool, pool.jobs().jobs[0].id).diagnoses
        assert answer.verdict == "ready"
        assert "negotiation is late" in answer.headline
        wait_until(lambda: not rules(), "the negotiator's return")


def test_the_timer_advice_takes_effect(start_condor, cli):
    condor = start_condor(STOCK_TIMERS)
    before = findings(cli)
    assert "47 minutes" in before["recovery-time"]["headline"]
    advice = " ".join(before[rule]["fix"]["summary"] for rule in before)
    with (condor.folder / "condor_config").open("a") as config:
        config.writelines(f"{line}\n" for line in re.findall(r"[A-Z_]+ = \d+", advice))
    condor.run("condor_reconfig")
    wait_until(lambda: not any(each["fix"] for each in findings(cli).values()), "the reconfig")
    assert "about 7 minutes" in findings(cli)["recovery-time"]["headline"]

    with CondorPool() as pool:

        def period():
            return pool.snapshot().negotiators[0].integer("LastNegotiationCyclePeriod0")

        # With no job submitted, only the timer starts a cycle.
        wait_until(lambda: 18 <= period() <= 25, "cycles 20 s apart")

    condor.submit(SLEEPER)
    assert condor.queue("JobLeaseDuration") == {"1.0": "300"}
    wait_until(lambda: "Busy" in condor.slots("Activity").values(), "the job to run")
    (shadow,) = (each for each in condor.daemon("schedd").children() if "shadow" in each.name())
    ports = {each.laddr.port for each in shadow.net_connections("tcp") if each.raddr}
    timers = wait_until(lambda: _keepalive_timers(ports), "the shadow's socket to be idle")
    assert max(timers) <= 60


def _keepalive_timers(ports):
    """Seconds until the kernel probes these connections' peers."""
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in list(table)[1:]]
    timers = (row[5] for row in rows if int(row[1].split(":")[1], 16) in ports)
    return [int(timer[3:], 16) / 100 for timer in timers if timer.startswith("02:")]
