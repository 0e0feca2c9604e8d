"""Aligning an event log's times with those in a job's ad.

A log outlives its pool, so it may have other jobs of this number. It seldom names its time zone.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import copysign
from typing import NamedTuple

from scheduler_core.job_log.timeline_entries import EntryKind, TimelineEntry
from scheduler_core.model import Job

#: How far two records of one event may be apart.
SLACK_SECONDS = 90
_HOUR = 3600
# Every time zone is a whole number of quarter hours from every other, and within 26 hours of it.
_ZONE_STEP, _WIDEST_ZONE_GAP = 900, 26 * _HOUR
_AS_GOOD_AS_EXACT = 5


class Aligned(NamedTuple):
    entries: list[TimelineEntry]
    #: Summer time began or ended on the way, and it is not certain between which two entries.
    may_be_an_hour_off: bool = False


def own_entries(logged: list[TimelineEntry], job: Job, in_ad: Sequence[TimelineEntry]) -> Aligned:
    """The entries of this job, and not of another with its number, in the ad's time zone."""
    starts = [i for i, entry in enumerate(logged) if entry.kind is EntryKind.SUBMITTED or not i]
    submissions = [logged[start:end] for start, end in pairwise([*starts, len(logged)])][::-1]
    # A factory's job is logged when it is made, which may be long after its QDate.
    anchors = in_ad[1:] if "JobMaterializeDigestFile" in job.ad else in_ad
    for anchor in anchors:
        if fits := [fit for own in submissions if (fit := _fit(own, anchor))]:
            _, own = min(fits, key=lambda fit: max(fit[0], _AS_GOOD_AS_EXACT))
            return _across_summer_time(own, anchors)
    is_recent = submissions and submissions[0][-1].time >= job.ad.integer("QDate") - SLACK_SECONDS
    return Aligned(submissions[0] if is_recent else [])


def _fit(
    logged: Sequence[TimelineEntry], anchor: TimelineEntry
) -> tuple[float, list[TimelineEntry]] | None:
    """By how much `logged` misses the ad's `anchor`, and `logged` in the zone where they agree."""
    gaps = [anchor.time - entry.time for entry in logged if entry.kind is anchor.kind]
    if not gaps:
        return None
    shift = round(gaps[-1] / _ZONE_STEP) * _ZONE_STEP
    miss = abs(gaps[-1] - shift)
    agrees = miss <= SLACK_SECONDS and abs(shift) <= _WIDEST_ZONE_GAP
    return (miss, _shifted(logged, shift)) if agrees else None


def _across_summer_time(own: list[TimelineEntry], anchors: Sequence[TimelineEntry]) -> Aligned:
    """If the ad's last date is an hour from the log's, the pool's clocks or ours have changed."""
    pairs = [(a, i) for a in anchors for i, entry in enumerate(own) if entry.kind is a.kind]
    agreeing = {(a, i) for a, i in pairs if abs(a.time - own[i].time) <= SLACK_SECONDS}
    latest, place = pairs[-1]
    gap = latest.time - own[place].time
    if any(a is latest for a, _ in agreeing) or abs(abs(gap) - _HOUR) > SLACK_SECONDS:
        return Aligned(own)
    change, last_sure = copysign(_HOUR, gap), max((i for _, i in agreeing), default=0)
    pauses = {i: own[i].time - own[i - 1].time for i in range(last_sure + 1, place + 1)}
    possible = [i for i, pause in pauses.items() if pause + change >= 0]
    backwards = [i for i in possible if pauses[i] < -SLACK_SECONDS]
    if not possible:
        return Aligned(own)
    cut = max(backwards or possible, key=pauses.__getitem__)
    return Aligned(own[:cut] + _shifted(own[cut:], change), len(backwards or possible) > 1)


def _shifted(entries: Sequence[TimelineEntry], seconds: float) -> list[TimelineEntry]:
    return [replace(entry, time=entry.time + seconds) for entry in entries]
