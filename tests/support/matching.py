"""What the tests of the match index share."""

from scheduler_core.classad import Context
from scheduler_core.matching.slot_sets import Verdicts, kind_of

CONTEXT = Context(now=1_700_000_000)


def verdicts_of(value, slot_number):
    return Verdicts(**{Verdicts._fields[kind_of(value)]: 1 << slot_number})
