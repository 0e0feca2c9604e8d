import pytest

from scheduler_core.classad.ad import NotFetched
from scheduler_core.model.needs import SLOT_KINDS, Needs
from scheduler_core.operations import doctor, why
from scheduler_core.pools import DumpPool, Unreachable
from scheduler_core.pools.condor.cache import slots as slot_cache
from scheduler_core.pools.dump.pool import save_dump
from scheduler_core.pools.widening import machines_now, widening
from tests.support.ads import NOW, analysis, job, slot
from tests.support.memory_collector import ProjectingPool
from tests.support.memory_pool import MemoryPool
from tests.support.odd_pools import child_of, odd_jobs, odd_slots, questions
from tests.support.paths import DATA

DUMPS = sorted(path.parent for path in DATA.glob("*/*/slots.ads"))


def differing(whole):
    """Each question goes to a pool of its own, so that none gains by what another fetched."""
    asked = questions(whole.snapshot())
    return [name for name, ask in asked.items() if ask(ProjectingPool(whole)) != ask(whole)]


@pytest.mark.parametrize("folder", DUMPS, ids=lambda folder: folder.name)
def test_answers_about_a_known_pool_are_those_from_whole_ads(folder):
    assert differing(DumpPool(folder)) == []


@pytest.mark.parametrize("seed", range(6))
def test_answers_about_an_odd_pool_are_those_from_whole_ads(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(slot_cache, "_SAMPLE_SIZE", 3)
    # A large pool's further names are merged into its ads, where a small one is read again.
    monkeypatch.setattr(slot_cache, "SMALL_POOL", 0 if seed % 2 else 1000)
    save_dump(analysis(odd_jobs(seed), odd_slots(seed)).snapshot, tmp_path)
    assert differing(DumpPool(tmp_path)) == []


def busy_pool(*jobs):
    parents = [slot(f"n{number}", "Unused = 1") for number in range(30)]
    children = [child_of(each, Memory=1024) for each in parents]
    return ProjectingPool(MemoryPool(jobs, [*parents, *children], now=NOW))


@pytest.mark.parametrize("wants", ["", "TARGET.Memory > 10000000", 'TARGET.OpSys == "linnux"'])
def test_a_job_is_explained_without_the_policy_of_claimed_slots_that_it_rejects(wants):
    pool = busy_pool(job(wants))
    why(pool, "1.0")
    queries = pool.collector.queries
    assert [ads for _, names, ads in queries if "Requirements" in names] == [30]
    assert all(names and "Unused" not in names for _, names, _ in queries)
    assert len(queries) == 2


def test_a_ready_job_is_explained_without_the_policy_of_rejected_slots_whose_parent_is_gone():
    timed = "Start = ClockMin < 1400"
    orphan = child_of(slot("gone", timed), Memory=1024)
    pool = ProjectingPool(MemoryPool([job()], [slot("a", timed), orphan], now=NOW))
    assert [each.rule for each in why(pool, "1.0").diagnoses[0].causes] == [
        "ready",
        "window-closes",
    ]
    assert sorted(ads for *_, ads in pool.collector.queries) == [1, 2]


def test_the_doctor_of_a_usual_pool_takes_one_query_after_the_sample():
    pool = busy_pool(job(), job("TARGET.Memory > 10000000", cluster=2))
    assert doctor(pool).findings
    assert [bool(names) for _, names, _ in pool.collector.queries] == [True]


def test_a_name_that_cannot_be_fetched_gives_no_answer():
    pool = busy_pool()
    snapshot = pool.slots_for(SLOT_KINDS)
    with pytest.raises(NotFetched):
        snapshot.slots[0].ad.value("Unused")
    pool.collector.is_down = True
    with pytest.raises(Unreachable, match="collector: it is down"):
        widening(pool, snapshot, lambda wider: wider.slots[0].ad.value("Unused"))


def test_whole_ads_are_fetched_even_if_the_slots_kinds_were_not():
    pool = busy_pool()
    sizes = widening(pool, pool.slots_for(Needs()), lambda it: [len(each.ad) for each in it.slots])
    assert sizes == [len(each.ad) for each in pool.collector.slots]


def test_a_slot_that_began_to_retire_between_two_queries_can_tell_if_it_drains():
    pool = ProjectingPool(
        MemoryPool(slots=[slot("a", 'Activity = "Retiring"; Requirements = false')])
    )
    [machine] = machines_now(pool, pool.slots_for(SLOT_KINDS))
    assert machine.is_draining
