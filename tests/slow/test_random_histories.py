"""Seeded random histories, with the invariants checked throughout, and with crashes."""

import contextlib
import random
from collections import Counter
from dataclasses import replace

import pytest

from scheduler_core.classad import parse
from scheduler_core.model import (
    CancelDrain,
    Drain,
    Edit,
    Hold,
    JobStatus,
    Release,
    Remove,
    SetPriority,
    Vacate,
)
from scheduler_core.scheduler import events
from scheduler_core.scheduler.events import Exited
from tests.support.simulated_pool import ADMIN, SimulatedPool, machine, submission

POLICY = """
[limits]
db = 2
[[group]]
name = "g"
users = ["alice"]
quota = 4
surplus = true
[[group]]
name = "h"
users = ["bob"]
quota = 4
[pool]
lease = 6
reserve_after = 3
"""
PLAIN = machine("a", more="gpus = 2") + machine("b", more="static_slots = 2") + POLICY
CONFIGS = [
    PLAIN,
    PLAIN + "preemption = true\npreempt_after = 2",
    machine("a", 2, "static_slots = 2\ngpus = 1") + machine("c", 6) + POLICY,
    machine("a", more="gpus = 2\nsuspend = 'time() % 7 < 2'\npreempt = 'time() % 31 < 2'") + POLICY,
    machine("a", more='gpus = 2\nhours = "12:01-12:02, 12:03-12:00"\nat_close = "vacate"') + POLICY,
]
EXTRAS = [
    {"RequestCpus": 2},
    {"RequestCpus": 4},
    {"RequestGPUs": 1},
    {"RequestMemory": 3000},
    {"ConcurrencyLimits": "db"},
    {"Stubborn": True},
    {"JobStatus": 5},
    {"Uses": 4000},
    {"DeferralTime": parse("time() + 8"), "DeferralPrepTime": 4},
    {"CronMinute": "*"},
    {"JobUniverse": 9, "GridResource": "ec2 http://127.0.0.1"},
    {"PeriodicHold": parse("JobStatus == 2 && NumJobStarts < 2"), "PeriodicRelease": True},
    {"OnExitRemove": parse("NumJobCompletions >= 2")},
]
ACTIONS = [
    *(Hold(), Release(), Release(), Remove(), Vacate(), Vacate(fast=True)),
    *(SetPriority(3), Edit("RequestCpus", parse("2"))),
]


def random_submit(dice):
    extras = {k: v for extra in dice.sample(EXTRAS, dice.randrange(3)) for k, v in extra.items()}
    owner = dice.choice(["alice", "bob", "carol"])
    return submission(owner, dice.randint(1, 3), Seconds=dice.randint(1, 12), **extras)


def run_down(sim, submitted):
    """With every obstacle gone, each job must end, once."""
    for name in list(sim.frozen):
        sim.thaw(name)
    sim.can_kill = True
    sim.reload(PLAIN)
    for name in "ab":
        sim.drain(name, CancelDrain())
    for _ in range(100):
        if not sim.queue():
            break
        held = [job for job, ad in sim.queue().items() if ad.value("JobStatus") == JobStatus.HELD]
        sim.act(Edit("Uses", parse("1")), *held)
        sim.act(Release(), *held)
        sim.advance(30)
    assert Counter(job.id for job in sim.history) == Counter(submitted)
    assert not sim.alive()
    assert not {"job", "run", "cluster"} & {key.kind for key in sim.store}
    assert sum(ad.integer("Cpus") for ad in sim.slots().values()) == 8
    sim.check()


def random_move(sim, dice, submitted):
    name = dice.choice("ab")
    match dice.randrange(16):
        case 0 | 1 | 2 | 3:
            submitted += sim.request(random_submit(dice)).ids
        case 4 | 5 | 6 if sim.queue():
            sim.act(dice.choice(ACTIONS), dice.choice(list(sim.queue())))
        case 7:
            sim.drain(name, dice.choice([Drain(), Drain(evict=True), CancelDrain(), CancelDrain()]))
        case 8:
            (sim.thaw if name in sim.frozen else sim.freeze)(name)
        case 9:
            sim.reload(dice.choice(CONFIGS))
        case 10:
            config = dice.choice([None, None, *CONFIGS])
            sim.restart(dice.choice([0, 5, 90]), reboot=dice.random() < 0.3, config=config)
        case 11:
            sim.can_kill = dice.random() < 0.7
            sim.set_clock(dice.choice([0, -70, 70]))
        case _:
            sim.advance(dice.uniform(0, 8))


@pytest.mark.parametrize("seed", range(25))
def test_resources_are_conserved_and_no_job_is_lost(seed):
    dice, submitted = random.Random(seed), []
    sim = SimulatedPool(dice.choice(CONFIGS))
    for _ in range(70):
        random_move(sim, dice, submitted)
        sim.check()
    run_down(sim, submitted)


class Crash(Exception):
    pass


class CrashingPool(SimulatedPool):
    """Dies at one chosen point: before or after a commit, or after a command."""

    def __init__(self, config, crash_at):
        self.points, self.crash_at = 0, None
        self.exits = Counter()
        super().__init__(config)
        self.crash_at = crash_at

    def point(self):
        self.points += 1
        if self.points == self.crash_at:
            raise Crash

    def commit(self, step):
        # A crash around a step that saves and sends nothing is the same as one at its neighbour.
        if step.changes or step.commands:
            self.point()
        super().commit(step)
        if step.changes:
            self.point()

    def carry_out(self, command):
        super().carry_out(command)
        self.point()

    def end(self, process, ending):
        self.exits[process.run.job] += isinstance(ending, Exited)
        super().end(process, ending)


def play(seed, crash_at):
    dice = random.Random(seed)
    sim = CrashingPool(CONFIGS[seed % 2], crash_at)
    submitted, removed = [], []

    def survive(move):
        with contextlib.suppress(Crash):
            return move()
        sim.restart()
        sim.check()
        return move()

    def ask(request, number):
        return survive(lambda: sim.request(replace(request, request_id=str(number))))

    for number in range(5):
        submitted += ask(random_submit(dice), f"submit {number}").ids
        action, job = dice.choice(ACTIONS), dice.choice(submitted)
        (result,) = ask(events.ActOnJobs(ADMIN, action, [job]), number)
        if action == Remove() and result.outcome == "done":
            removed.append(job)
        if number == 2:
            sim.freeze("a")
        survive(lambda: sim.advance(4))
    sim.crash_at, points = None, sim.points
    run_down(sim, submitted)
    assert sorted({job.cluster for job in submitted}) == [1, 2, 3, 4, 5]
    for job in sim.history:
        assert (job.status is JobStatus.REMOVED) == (job.id in removed)
        # A periodic hold is also tried at exit, and a job that it holds there runs again.
        if job.status is JobStatus.COMPLETED and "PeriodicHold" not in job.ad:
            wanted = 2 if "OnExitRemove" in job.ad else 1
            assert sim.exits[job.id] == wanted, "a recorded exit is neither lost nor run again"
    return points


@pytest.mark.parametrize("seed", range(4))
def test_a_crash_between_any_two_steps_loses_and_doubles_nothing(seed):
    points = play(seed, crash_at=None)
    assert points > 40
    for point in range(1, points + 1):
        play(seed, point)
