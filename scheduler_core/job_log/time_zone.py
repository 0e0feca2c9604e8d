"""Laying an event log beside a job's ad.

A log outlives its pool, so it may have other jobs of this number. It seldom names its time zone.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import copysign
from typing import NamedTuple

from scheduler_core.job_log.timeline_entries import EntryKind, TimelineEntry
from scheduler_core.model import Job

#: How far two records of one happening may be apart.
SLACK_SECONDS = 90
_HOUR = 3600
# Every time zone is a whole number of these from every other, and within 26 hours of it.
_ZONE_STEP, _WIDEST_ZONE_GAP = 900, 26 * _HOUR
_AS_GOOD_AS_EXACT = 5


class Aligned(NamedTuple):
    steps: list[TimelineEntry]
    #: Summer time began or ended on the way, and it is not certain between which two steps.
    may_be_an_hour_off: bool = False


def own_steps(logged: list[TimelineEntry], job: Job, in_ad: Sequence[TimelineEntry]) -> Aligned:
    starts = [i for i, step in enumerate(logged) if step.kind is EntryKind.SUBMITTED or not i]
    lives = [logged[start:end] for start, end in pairwise([*starts, len(logged)])][::-1]
    # A factory's job is logged when it is made, which may be long after its QDate.
    anchors = in_ad[1:] if "JobMaterializeDigestFile" in job.ad else in_ad
    for anchor in anchors:
        if fits := [fit for life in lives if (fit := _fit(life, anchor))]:
            _, life = min(fits, key=lambda fit: max(fit[0], _AS_GOOD_AS_EXACT))
            return _across_summer_time(life, anchors)
    is_recent = lives and lives[0][-1].time >= job.ad.integer("QDate") - SLACK_SECONDS
    return Aligned(lives[0] if is_recent else [])


def _fit(
    life: Sequence[TimelineEntry], anchor: TimelineEntry
) -> tuple[float, list[TimelineEntry]] | None:
    """By how much it misses this date of the ad's, and itself in the zone where they agree."""
    gaps = [anchor.time - step.time for step in life if step.kind is anchor.kind]
    if not gaps:
        return None
    shift = round(gaps[-1] / _ZONE_STEP) * _ZONE_STEP
    miss = abs(gaps[-1] - shift)
    agrees = miss <= SLACK_SECONDS and abs(shift) <= _WIDEST_ZONE_GAP
    return (miss, _shifted(life, shift)) if agrees else None


def _across_summer_time(life: list[TimelineEntry], anchors: Sequence[TimelineEntry]) -> Aligned:
    """If the ad's last date is an hour from the log's, the pool's clocks or ours have changed."""
    pairs = [(a, i) for a in anchors for i, step in enumerate(life) if step.kind is a.kind]
    agreeing = {(a, i) for a, i in pairs if abs(a.time - life[i].time) <= SLACK_SECONDS}
    latest, place = pairs[-1]
    gap = latest.time - life[place].time
    if any(a is latest for a, _ in agreeing) or abs(abs(gap) - _HOUR) > SLACK_SECONDS:
        return Aligned(life)
    change, last_sure = copysign(_HOUR, gap), max((i for _, i in agreeing), default=0)
    pauses = {i: life[i].time - life[i - 1].time for i in range(last_sure + 1, place + 1)}
    possible = [i for i, pause in pauses.items() if pause + change >= 0]
    backwards = [i for i in possible if pauses[i] < -SLACK_SECONDS]
    if not possible:
        return Aligned(life)
    cut = max(backwards or possible, key=pauses.__getitem__)
    return Aligned(life[:cut] + _shifted(life[cut:], change), len(backwards or possible) > 1)


def _shifted(steps: Sequence[TimelineEntry], seconds: float) -> list[TimelineEntry]:
    return [replace(step, time=step.time + seconds) for step in steps]
