import pytest

from scheduler_core.classad import ClassAd, Expr, parse
from scheduler_core.files.submit.commands.resources import UNSTATED_MEMORY
from scheduler_core.model import Edit, Hold, JobStatus, Release, Remove
from scheduler_core.scheduler.commands import RunProbe, SignalRun
from tests.support.simulated_pool import machine

PROBE = '[[probe]]\nname = "db"\ncommand = "check-db --quick"\nperiod = 5\n'


def codes(sim, job):
    return sim.ad(job).value("HoldReasonCode"), sim.ad(job).value("HoldReasonSubCode")


def doubling(name):
    """Attributes whose last one takes 2**40 steps."""
    chain = {f"{name}{n}": Expr(f"{name}{n - 1} + {name}{n - 1}") for n in range(1, 41)}
    return {f"{name}0": 1, **chain}


def test_jobs_that_hang_on_their_database(pool):
    sim = pool(machine() + PROBE)
    sim.probes["db"] = ClassAd({"DatabaseAvailable": True})
    sim.advance(5)
    job = sim.one(
        Busy=0,
        Seconds=100,
        Requirements=parse("DatabaseAvailable"),
        PeriodicHold=parse(
            "JobStatus == 2 && time() - JobCurrentStartDate > 30 && RemoteUserCpu < 1"
        ),
        PeriodicHoldSubCode=12345,
        PeriodicRelease=parse("HoldReasonSubCode == 12345 && time() - EnteredCurrentStatus > 10"),
    )
    sim.probes["db"] = ClassAd({"DatabaseAvailable": False})
    sim.advance(35)
    assert codes(sim, job) == (3, 12345)
    sim.advance(600)
    assert (sim.status(job), len(sim.starts)) == (JobStatus.IDLE, 1)
    sim.act(Edit("Busy", parse("1")), job)
    sim.probes["db"] = ClassAd({"DatabaseAvailable": True})
    sim.advance(106)
    assert sim.status(job) is JobStatus.COMPLETED


def test_a_probe_that_fails_or_hangs_makes_its_attributes_undefined(pool):
    sim = pool(machine() + PROBE)

    def slot_after(seconds):
        sim.advance(seconds)
        return sim.slots()["slot1@node1"]

    sim.probes["db"] = good = ClassAd({"Up": True, "Cpus": 99, "Start": False})
    assert [slot_after(5).value(name) for name in ("Up", "Cpus", "Start")] == [True, 4, True]
    del sim.probes["db"]
    assert "Up" not in slot_after(5)
    sim.probes["db"] = good
    assert "Up" in slot_after(5)
    carry_out = sim.carry_out
    sim.carry_out = lambda command: isinstance(command, RunProbe) or carry_out(command)
    assert "Up" not in slot_after(18)
    assert slot_after(0).string("ProbeAttributes") == "Cpus,Start,Up"


def test_a_job_over_its_memory_is_killed_and_held(pool):
    sim = pool()
    over, within = (
        sim.one(RequestMemory=256, Uses=300, Stubborn=True),
        sim.one(RequestMemory=256, Uses=256),
    )
    sim.advance(2)
    assert (codes(sim, over)[0], sim.ad(over).value("MemoryUsage")) == (34, 300)
    assert [process.run.job for process in sim.alive()] == [within]
    sim.act(Edit("RequestMemory", parse("512")), over)
    sim.act(Release(), over)
    sim.advance(10)
    assert sim.status(over) is JobStatus.RUNNING


def test_the_slot_of_a_job_that_names_no_memory_grows_and_is_charged(pool):
    sim = pool(machine())
    job = sim.one(RequestMemory=UNSTATED_MEMORY, ImageSize=1, Uses=4000)
    sim.advance(5)
    assert (sim.status(job), len(sim.starts)) == (JobStatus.RUNNING, 1)
    assert [ad.value("Memory") for ad in sim.slots().values()] == [4096, 4096]
    assert sim.scheduler.users()[0].value("WeightedResourcesUsed") == 2


@pytest.mark.parametrize(
    ("more", "taken"), [("", 5000), ("start = 'RequestMemory < 1000'", 1), ("static_slots = 4", 1)]
)
def test_a_slot_that_cannot_grow_holds_its_job(pool, more, taken):
    sim = pool(machine(more=more))
    sim.one("bob", RequestMemory=taken)
    job = sim.one(RequestMemory=UNSTATED_MEMORY, ImageSize=1, Uses=4000)
    sim.advance(5)
    assert codes(sim, job)[0] == 34


def test_retries_end_at_their_limit(pool):
    sim = pool()
    job = sim.one(Seconds=1, Code=1, OnExitRemove=parse("NumJobCompletions > 2 || ExitCode =?= 0"))
    sim.advance(10)
    assert (sim.status(job), len(sim.starts)) == (JobStatus.COMPLETED, 3)


def test_a_job_held_at_exit_runs_again_when_released(pool):
    sim = pool()
    job = sim.one(Seconds=1, Code=2, OnExitHold=parse("ExitCode != 0"), OnExitHoldSubCode=7)
    sim.advance(1)
    assert codes(sim, job) == (3, 7)
    sim.act(Release(), job)
    assert len(sim.starts) == 2


def test_system_policy_applies_as_soon_as_it_is_loaded(pool):
    sim = pool(machine(cpus=1))
    jobs = sim.submit(count=2)
    sim.reload(machine(cpus=1) + "[policy]\nperiodic_hold = true\nperiodic_hold_subcode = 9")
    sim.advance(2)
    assert [codes(sim, job) for job in jobs] == [(26, 9)] * 2


def test_policy_frees_a_job_submitted_on_hold_but_not_one_that_a_person_held(pool):
    sim = pool()
    submitted, held = sim.one(JobStatus=5, PeriodicRelease=True), sim.one(PeriodicRelease=True)
    assert codes(sim, submitted) == (15, 0)
    sim.act(Hold(), held)
    sim.advance(10)
    assert (sim.status(submitted), sim.status(held)) == (JobStatus.RUNNING, JobStatus.HELD)


def test_a_finished_job_can_stay_in_the_queue(pool):
    sim = pool()
    brief = sim.one(Seconds=1, LeaveJobInQueue=parse("time() - CompletionDate < 20"))
    kept = sim.one(Seconds=1, LeaveJobInQueue=True)
    sim.advance(10)
    assert list(sim.queue()) == [brief, kept]
    sim.restart(20)
    sim.advance(2)
    assert list(sim.queue()) == [kept]
    sim.act(Remove(), kept)
    assert [job.status for job in sim.history] == [JobStatus.COMPLETED] * 2


DESKTOP = """
suspend = 'LoadAvg - CondorLoadAvg > 2'
continue = 'LoadAvg - CondorLoadAvg < 1'
preempt = 'Activity == "Suspended" && time() - EnteredCurrentActivity > 60'
kill = 'time() - EnteredCurrentActivity > 5'
start = 'LoadAvg - CondorLoadAvg < 1'
vacate_time = 600
"""


def test_load_suspends_continues_preempts_and_kills(pool):
    sim = pool(machine(more=DESKTOP))
    job = sim.one(Stubborn=True, Busy=0)

    def after(seconds, load):
        sim.load = load
        sim.advance(seconds)
        return sim.status(job), sim.slots().get("slot1_1@node1", ClassAd()).string("Activity")

    assert after(4, load=3) == after(4, load=1.5) == (JobStatus.SUSPENDED, "Suspended")
    assert after(4, load=0) == (JobStatus.RUNNING, "Busy")
    assert after(66, load=3) == (JobStatus.RUNNING, "Vacating")
    assert after(6, load=3) == (JobStatus.IDLE, "")
    signals = [command.signal for command in sim.sent if isinstance(command, SignalRun)]
    assert signals == ["suspend", "continue", "suspend", "continue", "vacate"]


def test_a_suspended_job_goes_on_when_the_policy_is_taken_away(pool):
    sim = pool(machine(more="suspend = true"))
    job = sim.one()
    sim.advance(5)
    sim.reload(machine())
    sim.advance(5)
    assert sim.status(job) is JobStatus.RUNNING


@pytest.mark.parametrize(
    "attribute",
    ["Requirements", "Rank", "RequestMemory", "PeriodicHold", "OnExitRemove", "ConcurrencyLimits"],
)
def test_a_job_whose_expression_runs_out_of_budget_is_held(pool, attribute):
    sim = pool()
    job = sim.one(Seconds=3, **doubling("a"), **{attribute: parse("a40 > 0")})
    sim.advance(4)
    assert codes(sim, job)[0] == 5
    assert "budget" in sim.ad(job).string("HoldReason")


COSTLY_SLOT = "[machine.attributes]\n" + "\n".join(
    f"{name} = {{ expr = '{value}' }}" for name, value in doubling("b").items()
)
COSTLY_ALONE = "[" + "; ".join(f"{n} = {v}" for n, v in doubling("c").items()) + "].c40 > 0"


@pytest.mark.parametrize(
    ("config", "requirements", "status"),
    [
        (f"[policy]\nperiodic_hold = '{COSTLY_ALONE}'", "true", JobStatus.RUNNING),
        (machine(more="start = 'b40 > 0'\n" + COSTLY_SLOT), "true", JobStatus.IDLE),
        (machine(more=COSTLY_SLOT), "TARGET.b40 > 0", JobStatus.IDLE),
    ],
    ids=["system hold", "start", "slot attribute"],
)
def test_an_admins_costly_expression_is_reported_and_holds_nobody(
    pool, config, requirements, status
):
    sim = pool(config)
    job = sim.one(Requirements=parse(requirements))
    sim.advance(5)
    assert sim.status(job) is status
    assert len([notice for notice in sim.notices if "budget" in notice]) == 1


def test_a_costly_attribute_is_no_way_out_of_the_systems_policy(pool):
    sim = pool("[policy]\nperiodic_hold = 'a40 > 0'")
    job = sim.one(**doubling("a"))
    sim.advance(2)
    assert "a40" in sim.ad(job).string("HoldReason")
