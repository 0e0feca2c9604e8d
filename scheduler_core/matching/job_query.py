"""One job put to the slots, and all that is read of either in answering."""

from dataclasses import dataclass, field

from scheduler_core.classad import Context
from scheduler_core.classad.values import fold
from scheduler_core.matching.ad_proxies import EVERYTHING, ReadTracker
from scheduler_core.matching.match import Side

# Names that mean something where the job lacks them, and so never fall through to the slot.
_BUILT_IN = ("currenttime", "parent", "root", "toplevel")


@dataclass(slots=True)
class JobQuery:
    job: ReadTracker
    side: Side
    slot_keys: set[str] = field(default_factory=set)
    following: tuple[str, ...] = ()

    def fresh(self, following: tuple[str, ...] = ()) -> "JobQuery":
        return JobQuery(ReadTracker(self.job.ad), self.side, set(), self.following + following)

    def stays_at_home(self, scope: str, name: str) -> bool:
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

    def setting(
        self, slot: ReadTracker, context: Context
    ) -> tuple[ReadTracker, ReadTracker, Context]:
        """MY, TARGET, and a context in which drawing on chance counts as reading everything."""

        def chance() -> float:
            self.job.keys.add(EVERYTHING)
            slot.keys.add(EVERYTHING)
            return context.random()

        my, target = (self.job, slot) if self.side is Side.JOB else (slot, self.job)
        return my, target, Context(context.now, chance, context.max_steps)
