"""Deadlines on one clock."""

import heapq
import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, TypeVar

World = TypeVar("World")
Subject = TypeVar("Subject", bound=Hashable)


class _Timer(NamedTuple):
    when: float
    order: int
    key: tuple[str, Hashable]
    action: Callable[[Any, Any], None]


class Timers(Generic[World]):
    """Timers that call `action(world, subject)`. A subject has at most one for each purpose."""

    def __init__(self) -> None:
        self._heap: list[_Timer] = []
        self._live: dict[tuple[str, Hashable], _Timer] = {}
        self._order = itertools.count()

    def set(
        self, purpose: str, subject: Subject, when: float, action: Callable[[World, Subject], None]
    ) -> None:
        timer = _Timer(when, next(self._order), (purpose, subject), action)
        self._live[timer.key] = timer
        heapq.heappush(self._heap, timer)
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = sorted(self._live.values())

    def cancel(self, purpose: str, subject: Hashable) -> None:
        self._live.pop((purpose, subject), None)

    def has(self, purpose: str, subject: Hashable) -> bool:
        return (purpose, subject) in self._live

    def earliest(self) -> float:
        heap = self._heap
        while heap and self._live.get(heap[0].key) is not heap[0]:
            heapq.heappop(heap)
        return heap[0].when if heap else math.inf

    def fire(self, world: World, now: float, most: int) -> None:
        for _ in range(most):
            if self.earliest() > now:
                return
            timer = heapq.heappop(self._heap)
            del self._live[timer.key]
            timer.action(world, timer.key[1])
