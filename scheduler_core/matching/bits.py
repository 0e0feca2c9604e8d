"""Sets of slots, as the bits of an int: bit i stands for the index's slot i."""

from collections.abc import Iterable
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED
from scheduler_core.classad.values import truth


def members(bits: int) -> list[int]:
    return [index for index, digit in enumerate(reversed(f"{bits:b}")) if digit == "1"]


def first(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def bits_of(indexes: Iterable[int]) -> int:
    bits = 0
    for index in indexes:
        bits |= 1 << index
    return bits


class Verdicts(NamedTuple):
    """Slots by what a condition came to for them."""

    true: int = 0
    false: int = 0
    undefined: int = 0
    error: int = 0
    #: Where the evaluation ran out of budget.
    stopped: int = 0

    @classmethod
    def of(cls, value: object, slots: int) -> "Verdicts":
        verdict = truth(value)
        if verdict is True:
            return cls(true=slots)
        if verdict is False:
            return cls(false=slots)
        return cls(undefined=slots) if verdict is UNDEFINED else cls(error=slots)

    def merged(self, other: "Verdicts") -> "Verdicts":
        return Verdicts(*map(int.__or__, self, other))

    def among(self, slots: int) -> "Verdicts":
        return Verdicts(*map(slots.__and__, self))

    def negated(self) -> "Verdicts":
        return self._replace(true=self.false, false=self.true)


def conjunction(operands: Iterable[Verdicts], slots: int) -> Verdicts:
    """`&&`, left to right: the first false or error decides, and undefined waits for one."""
    undecided, false, undefined, error, stopped = slots, 0, 0, 0, 0
    for operand in operands:
        false |= undecided & operand.false
        error |= undecided & operand.error
        stopped |= undecided & operand.stopped
        undefined |= operand.undefined
        undecided &= operand.true | operand.undefined
    return Verdicts(undecided & ~undefined, false, undecided & undefined, error, stopped)


def disjunction(operands: Iterable[Verdicts], slots: int) -> Verdicts:
    return conjunction((operand.negated() for operand in operands), slots).negated()
