"""The values that have no Python counterpart, and strings as the bytes that they are."""

from dataclasses import dataclass
from enum import Enum
from typing import Final, TypeAlias


class Special(Enum):
    UNDEFINED = "undefined"
    ERROR = "error"

    def __repr__(self) -> str:
        return self.value

    def __bool__(self) -> bool:
        return False


UNDEFINED: Final = Special.UNDEFINED
ERROR: Final = Special.ERROR


@dataclass(frozen=True, slots=True)
class AbsTime:
    seconds: int
    offset: int  # seconds east of UTC


@dataclass(frozen=True, slots=True)
class RelTime:
    seconds: float


Scalar: TypeAlias = bool | int | float | str | Special | AbsTime | RelTime

#: The surrogates that stand for no byte and so cannot be in a string, as a character class.
NOT_TEXT: Final = "\ud800-\udc7f\udd00-\udfff"

INT_MIN: Final = -(2**63)
INT_MAX: Final = 2**63 - 1


def wrap(number: int, bits: int = 64) -> int:
    """Overflow as a C integer does."""
    half = 1 << (bits - 1)
    return (number + half) % (half << 1) - half


def truncate(number: float, bits: int = 64) -> int:
    """Cast as x86 does: what does not fit, NaN included, becomes the lowest integer."""
    half = 1 << (bits - 1)
    return int(number) if -half <= number < half else -half


def to_bytes(text: str) -> bytes:
    """A ClassAd string is bytes. We hold it as `str`, with surrogates for what is not UTF-8."""
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fold(text: str) -> str:
    """Lower-case the ASCII letters only, as HTCondor does wherever it ignores case."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())


def truth(value: object) -> bool | Special:
    """A value as a condition: numbers serve, and other types are an error."""
    if value is True or value is False or value is UNDEFINED:
        return value
    if isinstance(value, (int, float)):
        return value != 0
    return ERROR
