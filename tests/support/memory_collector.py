"""A collector in memory, and a pool that reads its slots from one as a live pool does."""

from dataclasses import replace
from random import Random

from scheduler_core.classad import ClassAd, Context, Expr, holds
from scheduler_core.model import Feed
from scheduler_core.pools.condor.cache.feed_reader import Deadline
from scheduler_core.pools.condor.cache.slots import SlotCache
from scheduler_core.pools.wrapper import PoolWrapper
from scheduler_core.transport.runner import ToolError


class MemoryCollector:
    """Stands in for `Tools`."""

    def __init__(self, slots):
        self.slots = list(slots)
        #: The constraint, the projection and the number of ads of each query, but for samples.
        self.queries = []
        self.before_answering = lambda attributes: None
        self.is_down = False

    def ads(self, _tool, *words, attributes=(), seconds):
        if self.is_down:
            raise ToolError("it is down")
        if "-master" in words:
            return []
        self.before_answering(attributes)
        options = dict(zip(words[::2], words[1::2], strict=True))
        constraint = options.get("-constraint", "true")
        chance = Context(random=Random(1).random)
        ads = [each.ad for each in self.slots if holds(Expr(constraint), each.ad, None, chance)]
        ads = ads[: int(options.get("-limit", len(ads)))]
        if "-limit" not in options:
            self.queries.append((constraint, set(attributes), len(ads)))
        if not attributes:
            return ads
        return [ClassAd({name: ad[name] for name in attributes if name in ad}) for ad in ads]

    def text(self, tool, _format, *names, seconds):
        ads = self.ads(tool, attributes=names, seconds=seconds)
        rows = ([ad.string(name) or str(ad.get(name, "undefined")) for name in names] for ad in ads)
        return "".join("\t".join(row) + "\n" for row in rows)


class ProjectingPool(PoolWrapper):
    def __init__(self, pool):
        super().__init__(pool)
        self.collector = MemoryCollector(pool.snapshot().slots)
        self._cache = SlotCache(self.collector)

    def snapshot_for(self, needs, *, wait=None):
        return self._with_slots(self._cache.poll(needs, fresh=wait is None), wait)

    def slots_for(self, needs):
        return self._with_slots(self._cache.poll(needs, fresh=False, now=True), None)

    def _with_slots(self, readings, wait):
        reader = self._cache.reader
        Deadline(wait if reader.parts else None).wait_for(readings)
        snapshot = replace(self._pool.snapshot(), **reader.parts)
        failures = [Feed(name="collector", read_at=None, problem=reader.problem)]
        return replace(snapshot, feeds=(*snapshot.feeds, *failures * bool(reader.problem)))
