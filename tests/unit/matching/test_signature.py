import random

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.matching.signature import group_by_signature, signature_of
from scheduler_core.model import Job, JobId

NAMES = ("requirements", "rank")


def test_only_what_can_be_reached_tells_ads_apart():
    ad = ClassAd({"Rank": Expr("A"), "A": Expr("B + 1"), "B": 1, "C": 1})
    signatures = [signature_of(ad.updated({name: 2}), NAMES) for name in "CB"]
    assert [each == signature_of(ad, NAMES) for each in signatures] == [True, False]


def test_the_quick_grouping_is_that_by_each_jobs_own_signature():
    dice, texts = random.Random(1), ["1", "2", "A", "B", "A + C", None]
    jobs, expected = [], {}
    for proc in range(2000):
        chosen = {name: dice.choice(texts) for name in (*NAMES, "A", "B", "C")}
        ad = ClassAd({name: Expr(text) for name, text in chosen.items() if text})
        jobs.append(job := Job(JobId(1, proc, dice.choice("xy")), ad))
        expected.setdefault((job.id.schedd, signature_of(ad, NAMES)), []).append(job)
    found = {group[0].id: (read, group) for read, group in group_by_signature(jobs, NAMES)}
    assert len(found) == len(expected)
    for (_, signature), group in expected.items():
        read, members = found[group[0].id]
        assert members == group
        assert read == signature.read or len(group) == 1
