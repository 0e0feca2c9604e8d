"""Concurrency limits: how many units of something, such as a licence, jobs may hold at once."""

import math
from collections.abc import Mapping

from scheduler_core.policy.ec2_access import DEFAULT_MOST_INSTANCES, EC2


def limits_wanted(text: str) -> dict[str, float]:
    """Parse a job's ConcurrencyLimits, such as "matlab, db:2". A bad amount counts as 1."""
    wanted: dict[str, float] = {}
    for item in text.lower().replace(",", " ").split():
        name, _, written = item.partition(":")
        try:
            amount = float(written)
        except ValueError:
            amount = 1
        wanted[name] = wanted.get(name, 0) + (amount if 0 < amount < math.inf else 1)
    return wanted


def limit_on(name: str, limits: Mapping[str, float]) -> float:
    """The size of a limit. As in HTCondor, `license.a` falls back on the limit for `license`."""
    default = DEFAULT_MOST_INSTANCES if name == EC2 else math.inf
    return limits.get(name, limits.get(name.partition(".")[0], default))
