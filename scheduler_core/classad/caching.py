"""Caches that are keyed by users' text, and so must be bounded in bytes as well as in entries."""

from collections.abc import Callable
from functools import lru_cache
from typing import Concatenate, ParamSpec, TypeVar

_SHORT_TEXT = 2_000
_LONG_TEXTS_KEPT = 32

Rest = ParamSpec("Rest")
Result = TypeVar("Result")


def cached_by_text(
    function: Callable[Concatenate[str, Rest], Result],
) -> Callable[Concatenate[str, Rest], Result]:
    """Remember the results for many short first arguments, and for a few long ones."""
    short: Callable[..., Result] = lru_cache(8_192)(function)
    long: Callable[..., Result] = lru_cache(_LONG_TEXTS_KEPT)(function)

    def cached(text: str, /, *args: Rest.args, **kwargs: Rest.kwargs) -> Result:
        return (short if len(text) <= _SHORT_TEXT else long)(text, *args, **kwargs)

    return cached
