"""A time that is known only roughly."""

from collections.abc import Callable, Sequence
from math import ceil, floor, isfinite
from statistics import quantiles
from typing import NamedTuple

from scheduler_core.model.units import pluralize

#: Each unit, with the longest wait that is still told in it.
_UNITS = (("second", 1, 100), ("minute", 60, 120), ("hour", 3600, 48), ("day", 86400, 10**9))


class Estimate(NamedTuple):
    """Unix times. One in ten comes before the first, and one in ten after the last."""

    p10: int
    p50: int
    p90: int

    @classmethod
    def of(cls, times: Sequence[float], earliest: float) -> "Estimate | None":
        """From the times in several runs. None if it did not happen in too many of them."""
        # A few runs show less than the whole spread, so this method reaches beyond them.
        cuts = quantiles(times, n=10, method="exclusive")
        low, middle, high = cuts[0], cuts[4], cuts[8]
        if not isfinite(high):
            return None
        return cls(floor(max(low, earliest)), round(max(middle, earliest)), ceil(high))

    def phrase(self, now: float) -> str:
        """Such as "in 25 to 50 minutes"."""
        low, high = max(0, self.p10 - now), max(0, self.p90 - now)
        if not high:
            return "at any moment"
        last, unit = _rounded(high, high, ceil)
        first, low_unit = _rounded(low, high, floor)
        if not first and low > high / 10:
            first, low_unit = _rounded(low, low, floor)
        if not first:
            return f"within {pluralize(last, unit)}"
        lead = (
            f"{first} to " * (first < last)
            if low_unit == unit
            else f"{pluralize(first, low_unit)} to "
        )
        return f"in {lead}{pluralize(last, unit)}"


def _rounded(seconds: float, scale: float, how: Callable[[float], int]) -> tuple[int, str]:
    """In the unit, and to the step, that suit a wait of `scale`."""
    unit, length, _ = next(each for each in _UNITS if scale <= each[1] * each[2])
    step = 5 if scale > 20 * length else 1
    return how(seconds / length / step) * step, unit
