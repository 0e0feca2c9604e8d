"""A job or slot that has not changed stays the same object, so identity tells what is new."""

from collections.abc import Sequence
from operator import is_


def are_same(one: Sequence[object], other: Sequence[object]) -> bool:
    return len(one) == len(other) and all(map(is_, one, other))
