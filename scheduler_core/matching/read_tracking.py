"""Noting which attributes an evaluation reads, so that ads which agree on them share its answer."""

from dataclasses import dataclass, field

from scheduler_core.classad import ClassAd, Context, Expr
from scheduler_core.classad.values import fold
from scheduler_core.matching.match import Side

#: The key noted for a read of a whole ad, or for random(): no other ad can share the answer.
EVERYTHING = "*"
# Names that mean something where the job lacks them, and so never fall through to the slot.
_BUILT_IN = ("currenttime", "parent", "root", "toplevel")


@dataclass(slots=True)
class ReadTracker:
    """A proxy for an ad, which notes the keys that are read."""

    ad: ClassAd
    keys: set[str] = field(default_factory=set)

    def lookup(self, key: str, /) -> Expr | None:
        self.keys.add(key)
        return self.ad.lookup(key)

    def whole(self) -> ClassAd:
        self.keys.add(EVERYTHING)
        return self.ad


@dataclass(slots=True)
class MatchQuery:
    job: ReadTracker
    side: Side
    slot_keys: set[str] = field(default_factory=set)
    following: tuple[str, ...] = ()

    def fresh(self, following: tuple[str, ...] = ()) -> "MatchQuery":
        return MatchQuery(ReadTracker(self.job.ad), self.side, set(), self.following + following)

    def is_found_in_my(self, scope: str, name: str) -> bool:
        """Whether a reference is sure to be found in MY, whichever the slot."""
        return self.side is Side.JOB and scope != "target" and bool(self.job.lookup(fold(name)))

    def slot_key(self, scope: str, key: str) -> str | None:
        """`key`, if a reference to it is sought in the slot before it could be found elsewhere."""
        if self.side is Side.SLOT:
            return key if scope != "target" else None
        falls_through = not scope and self.job.lookup(key) is None and key not in _BUILT_IN
        return key if scope == "target" or falls_through else None

    @property
    def own_keys(self) -> set[str]:
        return self.job.keys if self.side is Side.JOB else self.slot_keys

    def evaluation_arguments(
        self, slot: ReadTracker, context: Context
    ) -> tuple[ReadTracker, ReadTracker, Context]:
        """MY, TARGET, and a context in which a call of random() counts as reading everything."""

        def random() -> float:
            self.job.keys.add(EVERYTHING)
            slot.keys.add(EVERYTHING)
            return context.random()

        my, target = (self.job, slot) if self.side is Side.JOB else (slot, self.job)
        return my, target, Context(context.now, random, context.max_steps)
