"""What the index puts in place of ads: to learn what is read of them, or to change them late."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.support.cancel import cancellable

#: Read by a clause that looked at a whole ad, or at chance: no other ad can share its answer.
EVERYTHING = "*"


@dataclass(slots=True)
class ReadTracker:
    """Stands in for an ad, and notes what is read of it."""

    ad: ClassAd
    keys: set[str] = field(default_factory=set)

    def lookup(self, key: str, /) -> Expr | None:
        self.keys.add(key)
        return self.ad.lookup(key)

    def whole(self) -> ClassAd:
        self.keys.add(EVERYTHING)
        return self.ad


class ChangedAds(Sequence[ClassAd]):
    """Each ad is changed when it is first read."""

    def __init__(self, ads: Sequence[ClassAd], change: Callable[[ClassAd], ClassAd]) -> None:
        self._length = len(ads)
        self._at = cache(lambda index: change(ads[index]))

    def __getitem__(self, index: Any) -> Any:
        return self._at(index)

    def __iter__(self) -> Iterator[ClassAd]:
        return map(self._at, cancellable(range(self._length)))

    def __len__(self) -> int:
        return self._length
