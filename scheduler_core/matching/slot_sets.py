"""Sets of slots, as the bits of an int: bit i stands for the index's slot i."""

from collections.abc import Iterable
from functools import reduce
from itertools import compress, count
from operator import or_
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED
from scheduler_core.classad.values import truth

_FEW, _ONE = 50, ord("1")


def members(bits: int) -> list[int]:
    return list(compress(count(), f"{bits:b}"[::-1].encode().replace(b"0", b"\0")))


def first(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def bits_of(indexes: Iterable[int]) -> int:
    places = list(indexes)
    if len(places) < _FEW:
        return reduce(or_, map((1).__lshift__, places), 0)
    # Each `|=` would copy the whole int.
    digits = bytearray(b"0" * (max(places) + 1))
    for index in places:
        digits[index] = _ONE
    return int(digits[::-1], 2)


class Verdicts(NamedTuple):
    """Slots by what a condition came to for them."""

    true: int = 0
    false: int = 0
    undefined: int = 0
    error: int = 0
    #: Where the evaluation ran out of budget.
    stopped: int = 0

    @property
    def decided(self) -> int:
        return self.true | self.false | self.undefined | self.error | self.stopped

    def merged(self, other: "Verdicts") -> "Verdicts":
        return Verdicts(*map(int.__or__, self, other)) if any(other) else self

    def among(self, slots: int) -> "Verdicts":
        return Verdicts(*map(slots.__and__, self))

    def negated(self) -> "Verdicts":
        return Verdicts(self.false, self.true, *self[2:])


def kind_of(value: object) -> int:
    """Which field of `Verdicts` a value belongs in. None stands for out of budget."""
    if value is True or value is False:
        return not value
    verdict = truth(value)
    if isinstance(verdict, bool):
        return not verdict
    return 4 if value is None else 2 if verdict is UNDEFINED else 3


def _conjunction(operands: Iterable[Verdicts], slots: int) -> Verdicts:
    """`&&`, left to right: the first false or error decides, and undefined waits for one."""
    undecided, false, undefined, error, stopped = slots, 0, 0, 0, 0
    for operand in operands:
        false |= undecided & operand.false
        if operand.error or operand.stopped or operand.undefined:
            error |= undecided & operand.error
            stopped |= undecided & operand.stopped
            undefined |= operand.undefined
            undecided &= operand.true | operand.undefined
        else:
            undecided &= operand.true
    return Verdicts(undecided & ~undefined, false, undecided & undefined, error, stopped)


def combined(operator: str, operands: list[Verdicts], slots: int) -> Verdicts:
    """The operands joined by `&&` or `||`."""
    if operator == "&&":
        return _conjunction(operands, slots)
    return _conjunction(map(Verdicts.negated, operands), slots).negated()
