"""Commands on a live collector with wide slots, beside HTCondor's own."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Bounded, Figure, Measured, agree, in_turns, measure
from benchmarks.synthetic import counts_in
from benchmarks.wide import (
    LIVE,
    LIVE_CLUSTERS,
    ads_in,
    dump,
    fill,
    growth,
    live_pool,
    matching_slots,
    submit,
)

_SMALLEST = {"RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 1024}
_MISSPELT = "requirements = TARGET.HasFileTransferPluginMetods =!= undefined"
_SLOT_NAME = re.compile(r"^slot\S+", re.MULTILINE)
_DYNAMIC = re.compile(r"slot\d+_\d+@")
_ANALYZE = "`-better-analyze`"


def rows(scale: float, given: Path | None) -> Iterator[Bounded | Figure]:
    with dump(scale, given) as folder, live_pool() as pool:
        smallest = submit(pool, _SMALLEST)
        few = fill(pool, folder, sum(1 for _ in ads_in(folder / "slots.ads")) // 10)
        usual = next(filter(_peers_count, range(1, LIVE_CLUSTERS + 1)), smallest)
        small_why, small_slots = _why(usual)[0], _slots()[0]
        size = f"{fill(pool, folder):,} wide slots"

        why, peer = _why(usual)
        yield Bounded(f"Live `why JOB`, {size}", "s", why.seconds, peer.seconds, _ANALYZE, 2)
        yield Figure("The same, peak memory", "MB", why.peak_mb)
        yield _doctor("2,000 idle jobs", usual, set())

        too_large = submit(pool, _SMALLEST | {"RequestMemory": 2**24})
        misspelt = submit(pool, _SMALLEST, more=_MISSPELT)
        for cluster, kind, said in (
            (smallest, "the smallest job", "slot1@"),
            (too_large, "a job with too much memory", '"verdict": "never"'),
            (misspelt, "a job with a misspelt attribute", "HasFileTransferPluginMethods"),
        ):
            ours, peer = _why(cluster)
            agree(f"whether the answer for {kind} says {said}", said in ours.output, True)
            yield Bounded(f"Live `why`, {kind}", "s", ours.seconds, peer.seconds, _ANALYZE, 2)
        yield _doctor("with those jobs too", usual, {f"{too_large}.0", f"{misspelt}.0"})

        slots, peer = _slots()
        yield Bounded("Live `slots`", "s", slots.seconds, peer.seconds, "`condor_status`", 4)

        yield from growth("Live `why JOB`", small_why, why, few)
        yield from growth("Live `slots`", small_slots, slots, few)


def _doctor(queue: str, usual: int, stuck: set[str]) -> Bounded:
    doctor = partial(measure, [*LIVE, "doctor", "--json"], may_end_with=1)
    ours, peer = in_turns(doctor, partial(_analyze, usual))
    named = {job for finding in json.loads(ours.output) for job in finding["subjects"]}
    agree("the stuck jobs that `doctor` misses", stuck - named, set())
    return Bounded(f"Live `doctor`, {queue}", "s", ours.seconds, peer.seconds, _ANALYZE, 6)


def _analyze(cluster: int, form: str = "") -> Measured:
    return measure(["condor_q", "-allusers", f"-better-analyze{form}", f"{cluster}.0"])


def _peers_count(cluster: int) -> int:
    return counts_in(_analyze(cluster, ":summary"))[str(cluster)]


def _why(cluster: int) -> list[Measured]:
    why = partial(measure, [*LIVE, "why", "--json", f"{cluster}.0"])
    ours, peer = in_turns(why, partial(_analyze, cluster))
    # On a live pool, condor_q leaves dynamic slots out.
    matching = [name for name in matching_slots(ours) if not _DYNAMIC.match(name)]
    agree(f"the slots that match {cluster}.0", len(matching), _peers_count(cluster))
    return [ours, peer]


def _slots() -> list[Measured]:
    both = in_turns(partial(measure, [*LIVE, "slots"]), partial(measure, ["condor_status"]))
    agree("the slots' names", *(sorted(_SLOT_NAME.findall(each.output)) for each in both))
    return both
