import random
import subprocess
import sys

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.diagnosis.why import why_job, why_slot
from scheduler_core.matching.match import matches
from scheduler_core.matching.partitionable import emptied
from tests.support.ads import analysis, job, slot
from tests.support.paths import MAKE_POOL


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_matching_slots_are_those_of_htcondors_library(cli, tmp_path, seed):
    pytest.importorskip("htcondor2", reason="HTCondor's library is not built for this platform")
    import classad2

    size = ["--jobs", "2500", "--slots", "60", "--seed", str(seed)]
    subprocess.run([sys.executable, MAKE_POOL, tmp_path, *size], check=True)
    slots, jobs = (
        list(classad2.parseAds((tmp_path / f"{name}.ads").read_text()))
        for name in ("slots", "jobs")
    )
    by_id = {f"{ad['ClusterId']}.{ad['ProcId']}": ad for ad in jobs}

    def library(job_id):
        return sorted(each["Name"] for each in slots if by_id[job_id].symmetricMatch(each))

    groups = cli("--snapshot", tmp_path, "why", "--json").json
    idle = [job_id for job_id, ad in by_id.items() if ad["JobStatus"] == 1]
    assert sorted(job_id for group in groups for job_id in group["jobs"]) == sorted(idle)
    assert [group["matching"] for group in groups] == [
        len(library(group["jobs"][-1])) for group in groups
    ]
    richest = max(groups, key=lambda group: group["matching"])["jobs"][0]
    assert cli("--snapshot", tmp_path, "why", richest, "--json").json["matching_slots"] == library(
        richest
    )


NAMES = ["Tag", "Tagg", "Size", "Memory", "ClockMin", "KeyboardIdle", "IsHealthy", "Wish", "time()"]
VALUES = [
    "1",
    "0",
    "700",
    "1e999",
    '"a"',
    '"A"',
    '"7"',
    "true",
    "undefined",
    "error",
    "{1}",
    "[x = 1]",
    "a",
    "1 +",
]
SIGNS = ["==", "=?=", "=!=", "<", ">=", "&", "+", "||", "?:"]


def clause(rng):
    def operand():
        name = rng.choice(NAMES)
        scope = "" if "(" in name else rng.choice(["", "MY.", "TARGET.", "TARGET."])
        return rng.choice([scope + name, rng.choice(VALUES[:-1])])

    shapes = [
        "{0}",
        "!{0}",
        "{0} {2} {1}",
        "{0} {2} {1}",
        "stringListMember({0}, {1})",
        "{0} ? {1} : {0}",
    ]
    return rng.choice(shapes).format(operand(), operand(), rng.choice(SIGNS))


def scrambled(rng, subject, names):
    values = {name: Expr(rng.choice(VALUES)) for name in names if rng.random() < 0.3}
    return type(subject).of(subject.ad.updated(ClassAd(values)))


@pytest.mark.parametrize("seed", range(8))
def test_any_pool_gets_an_answer_and_every_fix_works(seed):
    rng = random.Random(seed)
    for _ in range(15):
        starts = [f"Start = {rng.choice(['true', clause(rng)])}" for _ in range(3)]
        slots = [
            scrambled(rng, slot(f"n{n}", text), [*NAMES[:7], "Cpus", "State"])
            for n, text in enumerate(starts)
        ]
        policy = f"PeriodicHold = {clause(rng)}; PeriodicRelease = {clause(rng)}"
        status = f"JobStatus = {rng.choice([1, 1, 1, 2, 5])}; HoldReasonCode = {rng.choice([3, 5, 20, 25, 34])}"
        subject = job(f"({clause(rng)}) && ({clause(rng)})", f"{policy}; {status}")
        subject = scrambled(
            rng,
            subject,
            ["Wish", "Tag", "Size", rng.choice(["RequestMemory", "DeferralTime", "MemoryUsage"])],
        )
        pool = analysis([subject], slots)
        found = why_job(pool, subject)
        assert len(found.headline) <= 200
        assert found.verdict != "ready" or found.matching
        assert found.verdict != "never" or not found.matching or "DeferralTime" in subject.ad
        fix = found.causes[0].fix
        if found.verdict == "never" and fix and fix.edits and "DeferralTime" not in subject.ad:
            edited = subject.ad.updated(dict(fix.edits))
            assert any(matches(edited, emptied(each.ad), pool.snapshot.context) for each in slots)
        assert why_slot(pool, slots[0]).causes
        assert all(finding.subjects for finding in doctor(pool))
