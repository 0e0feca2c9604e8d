"""The parts of a snapshot, and how each is turned into ads and back.

Dumps are saved and read by this table, and the caches of live and embedded pools build by it.
"""

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import NamedTuple

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.bulk_lookup import integers_across
from scheduler_core.model.job import Factory, Job, JobId
from scheduler_core.model.slot import Slot
from scheduler_core.model.snapshot import Feed, Snapshot
from scheduler_core.support.cancel import yielding

_SAVED_PROBLEM = "when this dump was saved: "


class SnapshotPart(NamedTuple):
    #: The name of its file in a dump, without the suffix.
    file: str
    #: Gives None if the part is not known.
    to_ads: Callable[[Snapshot], Iterable[ClassAd] | None]
    #: Takes the ads, and for each the `JobId.schedd` that it would have as a job.
    from_ads: Callable[[list[ClassAd], Iterable[str]], object] = lambda ads, _: tuple(ads)
    #: Whether the file is written even with no ads, because a missing file means something else.
    is_saved_empty: bool = False

    def build(self, ads: Iterable[ClassAd]) -> object:
        """The part, for a pool whose job ids name no schedd."""
        return self.from_ads(list(ads), repeat(""))


def _stamped_ads(snapshot: Snapshot) -> Iterable[ClassAd]:
    """The jobs' ServerTime is how a dump keeps the snapshot's `now`."""
    stamp = {"ServerTime": Expr(str(int(snapshot.now)))}
    return (job.ad.updated(stamp) for job in snapshot.jobs)


def _jobs(ads: list[ClassAd], schedds: Iterable[str]) -> Iterable[Job]:
    ids = map(JobId, integers_across(ads, "ClusterId"), integers_across(ads, "ProcId"), schedds)
    return map(Job, ids, yielding(ads, 500))


def _queue(ads: list[ClassAd], schedds: Iterable[str]) -> tuple[Job, ...]:
    return tuple({job.id: job for job in _jobs(ads, schedds)}.values())


def _history(ads: list[ClassAd], schedds: Iterable[str]) -> tuple[Job, ...]:
    jobs = _jobs(ads, schedds)
    return tuple(sorted(jobs, key=lambda job: -job.ad.integer("EnteredCurrentStatus")))


def _factories(ads: list[ClassAd], schedds: Iterable[str]) -> tuple[Factory, ...]:
    return tuple({each.id: each for each in map(Factory.of, ads, schedds)}.values())


def _slots(ads: list[ClassAd], _schedds: Iterable[str]) -> tuple[Slot, ...]:
    return tuple({slot.name: slot for slot in map(Slot.of, yielding(ads))}.values())


def _failure_ad(feed: Feed) -> ClassAd:
    """A source that did not answer is saved, so that its silence is not read as having nothing."""
    ad = ClassAd({"Name": feed.name, "Problem": feed.problem.removeprefix(_SAVED_PROBLEM)})
    return ad if feed.schedd is None else ad.updated({"ScheddName": feed.schedd})


def _failure(ad: ClassAd) -> Feed:
    schedd = ad.string("ScheddName") if "ScheddName" in ad else None
    problem = _SAVED_PROBLEM + ad.string("Problem")
    return Feed(name=ad.string("Name"), read_at=None, problem=problem, schedd=schedd)


#: By field of Snapshot. Only `now`, `warnings` and `stopped_machines` are not made of ads.
PARTS = {
    "jobs": SnapshotPart("jobs", _stamped_ads, _queue, is_saved_empty=True),
    "slots": SnapshotPart(
        "slots", lambda pool: [slot.ad for slot in pool.slots], _slots, is_saved_empty=True
    ),
    "factories": SnapshotPart(
        "factories",
        lambda pool: [each.ad.updated({"ScheddName": each.id.schedd}) for each in pool.factories],
        _factories,
    ),
    "users": SnapshotPart("users", lambda pool: pool.users),
    "schedds": SnapshotPart("schedds", lambda pool: pool.schedds),
    "other_schedds": SnapshotPart("other_schedds", lambda pool: pool.other_schedds),
    "user_caps": SnapshotPart("user_caps", lambda pool: pool.user_caps),
    "negotiators": SnapshotPart("negotiators", lambda pool: pool.negotiators, is_saved_empty=True),
    "daemons": SnapshotPart("daemons", lambda pool: pool.daemons, is_saved_empty=True),
    "absent_slots": SnapshotPart("absent", lambda pool: [s.ad for s in pool.absent_slots], _slots),
    "history": SnapshotPart("history", lambda pool: [job.ad for job in pool.history], _history),
    "settings": SnapshotPart(
        "settings",
        lambda pool: [ClassAd(pool.settings)] if pool.settings else [],
        lambda ads, _: {name.upper(): ad.string(name) for ad in ads for name in ad},
    ),
    "feeds": SnapshotPart(
        "gaps",
        lambda pool: [_failure_ad(feed) for feed in pool.failures],
        lambda ads, _: tuple(map(_failure, ads)),
    ),
}
