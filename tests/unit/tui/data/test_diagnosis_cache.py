from dataclasses import replace
from types import SimpleNamespace

import pytest

from condor_tui.tui.data import diagnosis_cache
from condor_tui.tui.data.pool_state import PoolState
from tests.support.ads import ad, analysis, job
from tests.support.memory_pool import MemoryPool


@pytest.mark.parametrize(
    ("jobs", "is_resting", "kept_until"), [(501, False, 30), (501, True, 300), (5, False, 2)]
)
def test_an_analysis_is_kept_by_its_costliest_use(monkeypatch, jobs, is_resting, kept_until):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(diagnosis_cache, "time", clock)
    snapshot = analysis([job()] * jobs, []).snapshot
    cached = diagnosis_cache._CachedAnalysis(lambda state: state.snapshot)

    def use(at, seconds=0):
        clock.now = at
        pool_state = PoolState.of(MemoryPool(), replace(snapshot), is_resting=is_resting)

        def question(used):
            clock.now += seconds
            return used

        return cached.answer(pool_state, question)

    first = use(0, 0.1)
    assert use(1, 3) is first
    assert use(kept_until) is first
    assert use(kept_until + 0.1) is not first


def test_findings_are_made_again_as_soon_as_the_negotiators_are_read():
    cache, pool = diagnosis_cache.DiagnosisCache(), MemoryPool()
    early = analysis([job()], [""], schedds=(ad('Name = "ap"'),)).snapshot

    def rules(snapshot):
        return [each.rule for each in cache.findings(PoolState.of(pool, snapshot))]

    assert "no-negotiator" not in rules(early)
    assert "no-negotiator" in rules(replace(early, negotiators=()))
