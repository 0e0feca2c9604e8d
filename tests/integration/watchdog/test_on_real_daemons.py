"""The watchdog as a process of its own, against HTCondor's daemons."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.real_condor import NEVER_RUNS, SECOND_STARTD, SLEEPER
from tests.support.sshd import running_sshd
from tests.support.waiting import wait_until


class Running:
    def __init__(self, log):
        self.log = log

    def events(self, **wanted):
        events = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [event for event in events if wanted.items() <= event.items()]

    def wait_for(self, **wanted):
        return wait_until(lambda: self.events(**wanted), str(wanted))[0]


@contextmanager
def watchdog(folder, config, source=("--condor",)):
    (folder / "watchdog.toml").write_text("interval = 2\n" + config)
    words = [*source, "--daemon", "--config", folder / "watchdog.toml"]
    with (folder / "events").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "condor_tui", *words], stdout=log)
        try:
            yield Running(folder / "events")
        finally:
            process.send_signal(signal.SIGTERM)
            status = process.wait(90)
    assert status == 0


@pytest.mark.timeout(600)
def test_a_frozen_startds_job_gets_to_run_on_the_second(start_condor, tmp_path, cli):
    """Most of this test's time is the 140 s for which a shadow keeps trying its startd."""
    condor = start_condor(SECOND_STARTD + "NEGOTIATOR_PRE_JOB_RANK = 0\n")
    on_first = SLEEPER + 'job_lease_duration = 20\nrank = TARGET.Name == "slot1@localhost"\n'
    condor.submit(on_first + "My.SafeToRerun = true\n")
    wait_until(lambda: condor.queue() == {"1.0": "2"}, "the first job to run")
    condor.submit(on_first)

    def places():
        return {job: slot.partition("@")[2] for job, slot in condor.queue("RemoteHost").items()}

    def requirements():
        return condor.run("condor_q", "-allusers", "-af:r", "Requirements").splitlines()

    wait_until(lambda: places() == {"1.0": "localhost", "2.0": "localhost"}, "both jobs to run")
    wait_until(lambda: list(condor.slots("Activity").values()).count("Busy") == 2, "busy slots")
    before, rule = requirements(), '[move_off_silent]\nconstraint = "SafeToRerun"\n'
    with condor.frozen("startd"):
        with watchdog(tmp_path, rule) as dog:
            move = dog.wait_for(event="action")
            assert dog.events(event="appeared", rule="silent-node")
        assert (move["action"], move["job"], move["outcome"]) == ("move", "1.0", "done")
        assert "lease of 20 s" in move["why"]
        moved = {"1.0": "second@localhost", "2.0": "localhost"}
        wait_until(lambda: places() == moved, "the job to move", move["expected_seconds"] + 120)
        assert condor.queue() == {"1.0": "2", "2.0": "2"}
        ours = requirements()[0]
        condor.run("condor_qedit", "1.0", "Requirements", f"{ours} && TARGET.Cpus > 0")

    with watchdog(tmp_path, rule) as dog:
        assert dog.wait_for(action="restore")["outcome"] == "done"
        dog.wait_for(event="cleared", rule="silent-node")
        assert not dog.events(action="move")
    assert requirements() == [f"({before[0]}) && TARGET.Cpus > 0", before[1]]
    trail = cli("--condor", "audit", "--json").out
    assert "watchdog: move" in trail
    assert "watchdog: restore" in trail


def test_it_reports_releases_what_it_may_and_pauses_for_a_silent_collector(condor, tmp_path):
    cluster = condor.submit(SLEEPER + "periodic_hold = true\nperiodic_hold_subcode = 7\n")
    by_policy, by_hand = f"{cluster}.0", f"{condor.submit(NEVER_RUNS)}.0"
    condor.run("condor_hold", "-subcode", "7", by_hand)
    config = """
        hook = ["sh", "-c", "cat >> '%s'"]
        prometheus = "watchdog.prom"
        [[release]]
        code = 3
        subcode = 7
        backoff = 1
        tries = 2
    """
    with watchdog(tmp_path, config % (tmp_path / "hooked")) as dog:
        assert dog.wait_for(event="withheld")["jobs"] == [by_policy]
        assert [(each["job"], each["outcome"]) for each in dog.events(event="action")] == [
            (by_policy, "done")
        ] * 2
        with condor.frozen("collector"):
            dog.wait_for(event="appeared", rule="paused")
            assert dog.events(event="appeared", rule="unreachable")
        dog.wait_for(event="cleared", rule="paused")
    assert condor.queue("HoldReasonCode") == {by_policy: "3", by_hand: "1"}
    assert (tmp_path / "hooked").read_text() == dog.log.read_text()
    assert 'action="release",outcome="done"} 2\n' in (tmp_path / "watchdog.prom").read_text()


def test_a_hung_job_is_held_with_its_subcode(condor, tmp_path):
    condor.submit(SLEEPER, 2)
    wait_until(lambda: list(condor.slots("CpusUsage").values()).count("0.0") >= 2, "CPU figures")

    def looks_old():
        # CPU figures are believed only after five minutes, and the shadow may undo an early edit.
        for name in ("JobCurrentStartDate", "JobCurrentStartExecutingDate"):
            condor.run("condor_qedit", "-constraint", "true", name, "time() - 900")
        return dog.events(action="hold")

    with watchdog(
        tmp_path, '[hold_hung]\nsubcode = 42\nafter = 3\nconstraint = "ProcId == 1"'
    ) as dog:
        wait_until(looks_old, "the hold")
    assert list(condor.queue().values()) == ["2", "5"]
    assert list(condor.queue("HoldReasonSubCode").values())[1] == "42"


def test_it_watches_over_ssh_and_outlives_a_dropped_link(condor, tmp_path):
    with running_sshd() as head:
        head.on_login(condor.env)
        with watchdog(tmp_path, "", head.options) as dog:
            condor.submit(NEVER_RUNS)
            assert dog.wait_for(event="appeared")["pool"] == "head"
            head.link.cut()
            condor.clear_queue()
            dog.wait_for(event="cleared", rule=dog.events()[0]["rule"])
