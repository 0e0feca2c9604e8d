from dataclasses import replace
from types import SimpleNamespace

import pytest

from condor_tui.tui.data import diagnosis_cache
from tests.support.ads import analysis, job
from tests.support.memory_pool import MemoryPool


@pytest.mark.parametrize(("jobs", "kept_until"), [(501, 30), (5, 2)])
def test_an_analysis_is_kept_by_its_costliest_use(monkeypatch, jobs, kept_until):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(diagnosis_cache, "time", clock)
    snapshot = analysis([job()] * jobs, []).snapshot
    cached = diagnosis_cache._CachedAnalysis(lambda state: state.snapshot)

    def use(at, seconds=0):
        clock.now = at
        pool_state = SimpleNamespace(
            pool=MemoryPool(), snapshot=replace(snapshot), is_complete=True
        )

        def question(used):
            clock.now += seconds
            return used

        return cached.answer(pool_state, question)

    first = use(0, 0.1)
    assert use(1, 3) is first
    assert use(kept_until) is first
    assert use(kept_until + 0.1) is not first
