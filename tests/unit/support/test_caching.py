from functools import cache, lru_cache

from scheduler_core.support.caching import bounded_cache, cached_by_text, clear_bounded_caches


def test_our_caches_are_cleared_and_those_of_other_libraries_are_not():
    kinds = (bounded_cache(8), cached_by_text, lru_cache(8), cache)
    caches = [each(lambda _: object()) for each in kinds]
    before = [each("key") for each in caches]
    assert [each("key") for each in caches] == before
    clear_bounded_caches()
    kept = [each("key") is old for each, old in zip(caches, before, strict=True)]
    assert kept == [False, False, True, True]
