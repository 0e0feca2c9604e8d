"""A configuration knob, as one daemon has it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class KnobValue:
    #: The kind of daemon, such as "startd"; "pool" where a source knows only one value for all.
    daemon: str
    name: str
    #: The expanded value; None if the knob is not defined there, or the daemon did not answer.
    value: str | None = None
    #: The file and line that set it, or such as "<Default>".
    source: str = ""
    #: Why the daemon gave no answer.
    problem: str = ""


def odd_ones(values: Sequence[KnobValue]) -> set[KnobValue]:
    """The values that differ from most of their kind of daemon; all, where no value leads."""
    odd = set()
    for daemon in {each.daemon for each in values}:
        peers = [each for each in values if each.daemon == daemon and not each.problem]
        counts = Counter(each.value for each in peers)
        leading = [value for value, count in counts.items() if count == max(counts.values())]
        odd |= {each for each in peers if [each.value] != leading}
    return odd
