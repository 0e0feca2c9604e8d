import pytest

from scheduler_core.model import CancelDrain, Drain
from tests.support.real_condor import SECOND_STARTD, SLEEPER
from tests.support.waiting import wait_until

SECOND = "second@localhost"


def outcomes(pool, action, *names):
    return [result.outcome.value for result in pool.act_on_machines(action, names)]


def state(pool, name="localhost", wait=None):
    machines = {machine.name: machine for machine in pool.snapshot(wait=wait).machines}
    return name in machines and (machines[name].is_draining, machines[name].is_safe_to_reboot)


def run_job(condor, description=SLEEPER):
    cluster = condor.submit(description)
    wait_until(lambda: "Busy" in condor.slots("Activity").values(), "the job to run")
    return f"{cluster}.0"


def test_an_idle_machine_drains_and_returns(start_condor, connect):
    condor = start_condor(SECOND_STARTD)
    pool = connect(condor)
    assert outcomes(pool, CancelDrain(), "localhost") == ["unchanged"]
    assert outcomes(connect(condor, "bob"), Drain(), "localhost") == ["denied"]
    assert state(pool) == (False, False)
    assert outcomes(pool, Drain(), "LocalHost", "typo", "-cancel") == ["done", *["not-found"] * 2]
    assert state(pool, wait=0)[0]
    wait_until(lambda: state(pool) == (True, True), "the drain to end")
    assert state(pool, SECOND) == (False, False)
    assert outcomes(pool, Drain(), "localhost") == ["unchanged"]
    assert outcomes(pool, CancelDrain(), "localhost") == ["done"]
    assert state(pool, wait=0) == (False, False)


@pytest.mark.parametrize("name", ["localhost", SECOND])
def test_a_running_job_finishes_and_no_other_starts(start_condor, connect, name):
    condor = start_condor(SECOND_STARTD)
    pool, script = connect(condor), condor.home() / "wait.sh"
    script.write_text(
        f"#!/bin/sh\ncd {condor.home()}\necho start >> runs\n"
        "until [ -e go ]; do sleep 0.2; done\necho end >> runs\n"
    )
    script.chmod(0o755)
    here = f'requirements = regexp("^slot[0-9_]+@{name}$", TARGET.Name)\n'
    description = f"{SLEEPER}executable = {script}\n{here}"
    run_job(condor, description)
    runs = condor.home() / "runs"
    wait_until(runs.exists, "the job to begin")

    assert outcomes(pool, Drain(), name) == ["done"]
    assert state(pool, name) == (True, False)
    assert outcomes(pool, Drain(), name) == ["unchanged"]
    later = condor.submit(description)
    (condor.home() / "go").touch()
    wait_until(lambda: state(pool, name) == (True, True), "the drain to end")
    assert runs.read_text().split() == ["start", "end"]
    wait_until(lambda: condor.queue() == {f"{later}.0": "1"}, "only the later job to be left")
    assert state(pool, SECOND if name == "localhost" else "localhost") == (False, False)

    assert outcomes(pool, CancelDrain(), name) == ["done"]
    wait_until(lambda: runs.read_text().split() == ["start", "end"] * 2, "the later job to run")


def test_eviction_happens_only_when_asked_for(start_condor, connect):
    condor = start_condor()
    pool = connect(condor)
    job = run_job(condor, SLEEPER + "max_job_retirement_time = 0")
    (result,) = pool.act_on_machines(Drain(), ["localhost"])
    assert (result.outcome, job in result.message) == ("wrong-state", True)
    assert state(pool) == (False, False)
    assert outcomes(pool, Drain(evict=True), "localhost") == ["done"]
    wait_until(lambda: state(pool) == (True, True), "the drain to end")
    wait_until(lambda: condor.queue() == {job: "1"}, "the job to be idle")


def test_a_patient_drain_can_be_hurried(start_condor, connect):
    condor = start_condor()
    pool, job = connect(condor), run_job(condor)
    assert outcomes(connect(condor, "bob"), Drain(), "localhost") == ["denied"]
    assert outcomes(pool, Drain(), "localhost") == ["done"]
    assert outcomes(pool, Drain(evict=True), "localhost") == ["done"]
    wait_until(lambda: state(pool) == (True, True), "the drain to end")
    wait_until(lambda: condor.queue() == {job: "1"}, "the job to be idle")


def test_cancel_before_the_last_job_ends_brings_the_machine_back(start_condor, connect):
    condor = start_condor("MASTER_BACKOFF_CONSTANT = 1")
    pool, job = connect(condor), run_job(condor)
    assert outcomes(pool, Drain(), "localhost") == ["done"]
    assert outcomes(pool, CancelDrain(), "localhost") == ["done"]
    assert condor.queue() == {job: "2"}
    condor.run("condor_rm", job)
    wait_until(lambda: state(pool) == (False, False), "the machine to return")


@pytest.mark.each_release
@pytest.mark.parametrize(
    ("slots", "start"),
    [
        ("", "TARGET.IsBackfill =?= true"),
        ("NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 50%\nSLOT_TYPE_1_PARTITIONABLE = false", "false"),
    ],
    ids=["partitionable", "static"],
)
def test_a_busy_machine_drains_after_an_earlier_drain(start_condor, connect, slots, start):
    condor = start_condor(slots)
    pool = connect(condor)
    condor.run("condor_drain", "-start", start, "slot1@localhost")
    assert outcomes(pool, CancelDrain(), "localhost") == ["done"]
    job = run_job(condor)
    assert outcomes(pool, Drain(), "localhost") == ["done"]
    assert (state(pool), condor.queue()) == ((True, False), {job: "2"})
    assert outcomes(pool, Drain(), "localhost") == ["unchanged"]
