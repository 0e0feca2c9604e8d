"""How the reasons of a cluster's jobs are stored."""

import random

from scheduler_core.model import JobId
from scheduler_core.recording.waits import Wait, by_cluster, stretches


def test_each_job_of_a_scattered_cluster_keeps_its_reason_in_little_room():
    chance = random.Random(1)
    reasons = {proc: chance.choice(("for memory", "for cores", "")) for proc in range(3, 503)}
    [stored] = by_cluster((JobId(7, proc), why) for proc, why in reasons.items() if why).values()
    for proc in range(520):
        why = reasons.get(proc)
        assert stretches(proc, [(10, stored)], [], 20) == [Wait(10, 20, why)] * bool(why)
    assert len(stored) < 300
