"""The one matcher, for the scheduler, the diagnoses and the debugger."""

from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.match import REQUIREMENTS, Side, matches, rank
from scheduler_core.matching.pslot_capacity import emptied, resources_of
from scheduler_core.matching.slot_sets import Verdicts, bits_of, first, members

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
