"""Whatever a user puts in an ad, at submit or by edit, the scheduler goes on."""

import random

import pytest

from scheduler_core.classad import Expr
from scheduler_core.model import Edit, Hold, JobStatus, Release, Remove, Vacate
from scheduler_core.scheduler.simulation.simulator import Behaviour
from scheduler_core.scheduler.step import Submitted
from tests.support.simulated_pool import machine

NAMES = """
    Requirements Rank RequestCpus RequestMemory RequestDisk RequestGPUs ConcurrencyLimits JobPrio
    DeferralTime DeferralWindow DeferralPrepTime CronMinute CronHour CronDayOfWeek JobLeaseDuration
    JobMaxVacateTime PeriodicHold PeriodicHoldReason PeriodicHoldSubCode PeriodicRelease
    PeriodicRemove PeriodicVacate TimerRemove AllowedJobDuration AllowedExecuteDuration OnExitHold
    OnExitRemove LeaveJobInQueue NiceUser JobUniverse GridResource AcctGroup ImageSize DiskUsage
"""
VALUES = [
    *("0", "1", "5", "-1", "0.5", "1e308", "9223372036854775807", 'real("NaN")', 'real("INF")'),
    *("true", "false", "undefined", "error", '""', '"*"', '"a:nan,:,b:1e308"', '"\\377\\n"'),
    *("{}", "{1}", "[a = 1]", "MY", "TARGET", "Requirements", "time()", "random(3)", 'eval("1")'),
    *('absTime("2026-01-01")', "TARGET.Cpus", "MY.RequestCpus"),
]


@pytest.mark.parametrize("seed", range(8))
def test_odd_values_break_nothing(pool, seed):
    dice = random.Random(seed)
    config = machine(more="gpus = 1\nrank = 'ImageSize'") + "[limits]\nb = 2"
    sim = pool(config, behaviour=lambda ad: Behaviour(seconds=20))
    for _ in range(30):
        odd = {name: Expr(dice.choice(VALUES)) for name in dice.sample(NAMES.split(), 3)}
        reply = sim.try_submit(**odd)
        if not isinstance(reply, Submitted):
            continue
        edits = [Edit(dice.choice(NAMES.split()), Expr(dice.choice(VALUES))) for _ in range(4)]
        for action in dice.sample([*edits, Hold(), Release(), Vacate()], 5):
            sim.act(action, *reply.ids)
            sim.advance(7)
            sim.queue()
        sim.check()
        sim.act(Remove(), *reply.ids)
    assert len(sim.history) > 5
    assert sim.status(sim.one()) is JobStatus.RUNNING
