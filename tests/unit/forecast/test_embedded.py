"""A pool that is rebuilt from a snapshot must go on as the pool itself does."""

import pickle
from math import inf
from pathlib import Path
from random import Random

import pytest

from scheduler_core.classad import ClassAd, parse
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.forecast.embedded import embedded_simulation
from scheduler_core.forecast.forecaster import Forecaster
from scheduler_core.forecast.simulation import Arrival
from scheduler_core.model import JobStatus
from scheduler_core.pools.pool import PolicyText
from scheduler_core.scheduler.simulation.virtual_pool import snapshot_of
from tests.support.memory_pool import MemoryPool
from tests.support.simulated_pool import MONDAY_NOON, SimulatedPool, machine, user

WEEK = 7 * 86400
ONE_CORE = machine(cpus=1)


class PoolWithPolicy(MemoryPool):
    def __init__(self, text):
        super().__init__()
        self.text = text

    def read_policy(self):
        return PolicyText(self.text, Path("/etc/pool.toml"))


def simulation_of(pool, policy, examples=()):
    """With its arguments for a run, and the idle jobs. Each job is a kind of its own."""
    snapshot = snapshot_of(pool)
    running = [job for job in snapshot.jobs if job.status.is_on_a_slot and job.needs_slot]
    idle = [job for job in snapshot.jobs if job.status is JobStatus.IDLE]
    ends = {process.run.job: process.ends for process in pool.alive()}
    simulation = embedded_simulation(
        PoolWithPolicy(policy), PoolAnalysis(snapshot), running, [*idle, *examples]
    )
    arrivals = [
        Arrival(job.ad.integer("QDate"), kind, job.ad.number("Seconds") or inf)
        for kind, job in enumerate(idle)
    ]
    remaining = [ends[job.id] - pool.elapsed for job in running]
    return pickle.loads(pickle.dumps(simulation)), remaining, arrivals, idle


def starts_of(pool, policy, *, seconds=WEEK, most_work=inf, seed=0):
    simulation, remaining, arrivals, _ = simulation_of(pool, policy)
    until = pool.now.wall + seconds
    return simulation.run(
        remaining, arrivals, wanted=len(arrivals), until=until, most_work=most_work, seed=seed
    )


def waits_if_as_foreseen(pool, policy, seconds, within=0.1):
    """Lets the pool go on, and gives each idle job's wait."""
    now, foreseen = pool.now.wall, starts_of(pool, policy, seconds=seconds).times
    idle = [job for job, ad in pool.queue().items() if ad.integer("JobStatus") == JobStatus.IDLE]
    pool.advance(seconds)
    waits = [min(pool.start_times(job), default=inf) - now for job in idle]
    assert [time - now for time in foreseen] == pytest.approx(waits, abs=within)
    return waits


@pytest.mark.parametrize("seed", range(4))
def test_shares_quotas_and_limits_go_on_from_where_they_are(seed):
    random, surplus = Random(seed), "false" if seed % 2 else "true"
    policy = (
        '[pool]\nusage_half_life = "10 min"\nreserve_after = 0\n[limits]\ndb = 2\n'
        f'[[group]]\nname = "lab"\nusers = ["bob"]\nquota = 3\nsurplus = {surplus}\n'
        '[[user]]\nname = "carol"\npriority = 3\n'
        '[[application]]\nname = "fit"\npaths = ["/bin/fit"]\npriority = 2\n'
        + machine("node1", 4, "gpus = 1\nresources = { Fpgas = 1 }")
        + machine("node2", 3, "static_slots = 2")
    )
    pool = SimulatedPool(policy)
    extras = (
        {}, {"RequestCpus": 2}, {"RequestMemory": 3000}, {"ConcurrencyLimits": "db"},
        {"RequestGPUs": 1}, {"RequestFpgas": 1}, {"Cmd": "/bin/fit"}, {"JobPrio": 5},
    )  # fmt: skip
    for _ in range(30):
        owner = random.choice(["alice", "bob", "carol"])
        pool.submit(owner, Seconds=random.uniform(20, 90), **random.choice(extras))
        pool.advance(random.uniform(0, 4))
    waits = waits_if_as_foreseen(pool, policy, 900)
    assert len(waits) > 8
    assert max(waits) < inf


def test_a_little_past_usage_breaks_a_tie():
    pool = SimulatedPool(ONE_CORE)
    pool.submit("alice", Seconds=10)
    pool.submit("carol", Seconds=30)
    pool.advance(11)
    pool.submit("alice", Seconds=5)
    pool.submit("bob", Seconds=7)
    assert waits_if_as_foreseen(pool, ONE_CORE, 60) == pytest.approx([36, 29], abs=0.1)


@pytest.mark.parametrize("large_jobs_owner", ["alice", "bob"])
def test_room_that_is_being_kept_stays_kept(large_jobs_owner):
    pool = SimulatedPool(machine())
    for seconds in (5, 20, 100, 100):
        pool.submit("bob", Seconds=seconds)
    pool.submit(large_jobs_owner, RequestCpus=4, Seconds=10)
    small = pool.submit("bob", 4, Seconds=200)
    pool.advance(30)
    assert pool.wait(small[-1]) == "reserved"
    assert waits_if_as_foreseen(pool, machine(), 300)[0] == pytest.approx(175, abs=0.1)


def test_a_drained_machine_takes_nothing_and_a_closed_one_waits_for_its_hours():
    policy = ONE_CORE + machine("night", 1, 'hours = "13:00-14:00"')
    pool = SimulatedPool(policy)
    pool.submit(count=4, Seconds=2000)
    pool.drain()
    waits = [time - MONDAY_NOON for time in starts_of(pool, policy).times]
    assert waits == pytest.approx([3600, 5600, 3600 + 86400])


def test_deferred_and_cron_jobs_start_at_their_time_and_keep_the_slot_that_they_hold():
    pool = SimulatedPool(ONE_CORE)
    pool.submit("alice", Seconds=10)
    pool.submit("alice", Seconds=50, DeferralTime=int(MONDAY_NOON + 100))
    pool.advance(20)
    pool.submit("bob", Seconds=10)
    pool.submit("bob", Seconds=10, CronMinute="10")
    assert waits_if_as_foreseen(pool, ONE_CORE, 700) == pytest.approx([80, 130, 580], abs=0.1)


def test_probes_print_what_they_last_did_from_the_first_round_on():
    policy = '[[probe]]\nname = "db"\ncommand = "check"\n' + ONE_CORE
    policy += machine("node2", 1, "start = 'DbIsDown =!= true'")
    pool = SimulatedPool(policy)
    pool.probes["db"] = ClassAd({"DbIsDown": True})
    pool.advance(61)
    pool.submit(count=3, Seconds=100)
    assert waits_if_as_foreseen(pool, policy, 300) == pytest.approx([100, 200], abs=0.1)


@pytest.mark.parametrize(
    "policy",
    [
        "[pool]\npreemption = true\npreempt_after = 300\n" + machine(),
        "[policy]\nperiodic_remove = 'time() - JobCurrentStartDate >= 300'\n" + machine(),
    ],
)
def test_runs_are_cut_short_as_the_policy_says(policy):
    pool = SimulatedPool(policy)
    pool.submit("alice", 4)
    pool.advance(100)
    pool.submit("bob", Seconds=10)
    assert waits_if_as_foreseen(pool, policy, 300, within=5) == pytest.approx([200], abs=5)


def test_a_policy_against_stuck_jobs_does_not_stop_simulated_ones():
    stuck = "JobStatus == 2 && time() - JobCurrentStartDate > 60 && RemoteUserCpu < 1"
    policy = f"[policy]\nperiodic_hold = '{stuck}'\n" + ONE_CORE
    pool = SimulatedPool(policy)
    pool.submit(count=3, Seconds=100, PeriodicRemove=parse(stuck))
    assert waits_if_as_foreseen(pool, policy, 300) == pytest.approx([100, 200], abs=0.1)


def test_a_later_submit_is_charged_to_the_group_and_application_of_its_example():
    policy = (
        '[[group]]\nname = "lab"\nunix_groups = ["lab"]\nquota = 1\n'
        '[[application]]\nname = "fit"\npaths = ["/bin/fit"]\nhours = "12:00-12:01"\n'
    ) + machine()
    pool = SimulatedPool(policy)
    pool.submit(user("bob", "lab"), Cmd="/bin/fit", Seconds=1)
    pool.advance(2)
    simulation, *_ = simulation_of(pool, policy, pool.history)
    arrivals = [Arrival(MONDAY_NOON + 10, 0, 30)] * 3
    starts = simulation.run([], arrivals, wanted=3, until=inf, most_work=inf, seed=0)
    assert [time - MONDAY_NOON for time in starts.times] == pytest.approx([10, 40, 86400])


def test_a_run_of_unknown_length_is_brief_in_even_runs_and_endless_in_odd_ones():
    pool = SimulatedPool(ONE_CORE)
    pool.submit(JobUniverse=12)
    pool.submit()
    assert starts_of(pool, ONE_CORE, seed=0).times == pytest.approx([MONDAY_NOON + 1], abs=0.1)
    assert starts_of(pool, ONE_CORE, seed=1).times == [inf]


def test_a_run_ends_at_its_time_at_its_work_or_when_nothing_more_can_start():
    pool = SimulatedPool(ONE_CORE)
    pool.submit(count=10, Seconds=100)
    pool.submit(count=2)
    whole = starts_of(pool, ONE_CORE)
    assert (whole.times[-2:], whole.until) == ([MONDAY_NOON + 1000, inf], inf)
    assert starts_of(pool, ONE_CORE) == whole

    brief = starts_of(pool, ONE_CORE, seconds=250)
    assert (brief.times, brief.until) == ([*whole.times[:2], *[inf] * 9], MONDAY_NOON + 250)

    cheap = starts_of(pool, ONE_CORE, most_work=whole.work * 0.8)
    assert cheap.work < whole.work
    assert cheap.times == [time if time <= cheap.until else inf for time in whole.times]


@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (machine(cpus=2), "has changed"),
        (ONE_CORE + machine("node2"), "has changed"),
        (ONE_CORE + "start = 'false'", "has changed"),
        (ONE_CORE + "[limits]\ndb = 1", "has changed"),
        (ONE_CORE + '[[user]]\nname = "alice"\npriority = 2', "has changed"),
        ("[[machine", "needs the pool's pool.toml"),
    ],
)
def test_a_file_that_is_not_the_policy_in_force_is_not_simulated(edited, words):
    pool = SimulatedPool(ONE_CORE)
    pool.submit(count=2)
    assert words in simulation_of(pool, edited)[0].objection


def test_a_policy_that_reads_the_load_is_not_simulated():
    policy = machine(more="start = 'IsQuiet'\nattributes = { IsQuiet = { expr = 'LoadAvg < 1' } }")
    assert "cannot be foreseen" in simulation_of(SimulatedPool(policy), policy)[0].objection


def test_a_pool_that_gives_no_policy_says_so_for_each_waiting_job():
    pool = SimulatedPool(ONE_CORE)
    _, waiting = pool.submit(count=2)
    snapshot = snapshot_of(pool)
    forecast = Forecaster(MemoryPool(snapshot.jobs, snapshot.slots, now=snapshot.now)).forecast()
    assert forecast.of(waiting).start is None
    assert "needs the pool's pool.toml" in forecast.of(waiting).basis
