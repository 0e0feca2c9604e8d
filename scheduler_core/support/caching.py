"""Bounded caches, registered so that a program that runs for days can empty them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Concatenate, ParamSpec, TypeVar

_SHORT_TEXT = 2_000

Rest = ParamSpec("Rest")
Result = TypeVar("Result")

_caches: list[Any] = []


def bounded_cache(size: int) -> Callable[[Callable[Rest, Result]], Callable[Rest, Result]]:
    """An `lru_cache` for a function that lasts as long as the process."""

    def register(function: Callable[Rest, Result]) -> Any:
        _caches.append(cached := lru_cache(size)(function))
        return cached

    return register


def clear_bounded_caches() -> None:
    """Drop the expressions, names and cells of jobs that have left, along with all the rest."""
    for each in _caches:
        each.cache_clear()


def cached_by_text(
    function: Callable[Concatenate[str, Rest], Result],
) -> Callable[Concatenate[str, Rest], Result]:
    """A cache that is bounded in bytes too: it keeps many short first arguments, and few long."""
    short, long = bounded_cache(8_192)(function), bounded_cache(32)(function)

    def cached(text: str, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Result:
        return (short if len(text) <= _SHORT_TEXT else long)(text, *args, **kwargs)

    return cached
