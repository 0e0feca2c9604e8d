"""The one matcher, for the scheduler, the diagnoses and the debugger."""

from scheduler_core.matching.bits import Verdicts, bits_of, first, members
from scheduler_core.matching.capacity import emptied, resources_of
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.pairs import REQUIREMENTS, Side, matches, rank

__all__ = [
    "REQUIREMENTS",
    "Side",
    "SlotIndex",
    "Verdicts",
    "bits_of",
    "emptied",
    "first",
    "matches",
    "members",
    "rank",
    "resources_of",
]
