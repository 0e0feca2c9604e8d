"""Our copy of the collector's slots, with only the attributes that questions have needed."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import chain

from scheduler_core.classad import ClassAd, Expr, holds
from scheduler_core.classad.ad import ANYTHING, NotFetched
from scheduler_core.classad.bulk_lookup import strings_across, texts_across, widened_ads
from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.startd import startd_controls, stopped_startds
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Slot
from scheduler_core.model.needs import EVERY_SLOT, NOT_DYNAMIC, SLOT_STATES, Needs
from scheduler_core.pools.condor.cache.feed_reader import FeedReader, Parts
from scheduler_core.pools.condor.cache.slot_projection import WHOLE, Selections, SlotProjection
from scheduler_core.support.cancel import yielding
from scheduler_core.support.poller import at_once
from scheduler_core.support.throttle import Throttle

#: A pool of up to so many slots is read in full each time.
SMALL_POOL = 100

# The rest grows with the pool, since each new list of slots has the console work through them all.
_REST_SECONDS, _LONGEST_USUAL_REST, _SLOTS_PER_SECOND_OF_REST = 2, 10, 1000
_RESTS_BETWEEN_LISTINGS = 4
_SECONDS_FOR_A_LARGE_POOL = 60
_SAMPLE_SIZE = 28
_MOST_ROUNDS = 4
_CONSTRAINTS_KEPT = 6
# These change with each update. The second also tells apart two updates of one second.
_STAMPS = ("lastheardfrom", "updatestotal")

_ALWAYS = frozenset({"Name", "Machine", "LastHeardFrom", "UpdatesTotal"})

_Slots = dict[tuple[str, ...], Slot]


class SlotCache:
    def __init__(self, tools: Tools, clock: Callable[[], float] = time.monotonic) -> None:
        self.reader = FeedReader(self._refresh, _REST_SECONDS, clock)
        self._tools, self._clock = tools, clock
        self._lock = threading.Lock()
        self._wanted = {EVERY_SLOT: _ALWAYS}
        self._wants_full_read = False
        self._projection = SlotProjection(())
        self._selections: Selections = {}
        #: The attributes that tell slots apart.
        self._identity: tuple[str, ...] = ("Name",)
        self._has_namesakes = False
        self._slots: _Slots = {}
        self._stopped: tuple[str, ...] = ()
        self._listings = Throttle(0, clock=clock)
        self._newest = self._next_unread = 0
        self._newest_seen_at = 0.0

    def poll(self, needs: Needs, *, fresh: bool, now: bool = False) -> list[Future[None]]:
        """Start a reading if one is due, or asked for `now`, or if more is needed than before."""
        with self._lock:
            before, wanted = self._wanted, dict(self._wanted)
            for where, texts in needs.slots.items():
                wanted[where] = wanted.pop(where, frozenset()) | texts
            kept = {EVERY_SLOT, *(needs.slots if fresh else list(wanted)[-_CONSTRAINTS_KEPT:])}
            self._wanted = {where: texts for where, texts in wanted.items() if where in kept}
            self._wants_full_read |= fresh
        return self.reader.poll(fresh=fresh or now or self._wanted != before)

    def reread(self) -> list[Future[None]]:
        if self.reader.read_at is None:
            return []
        return self.poll(Needs(slots=self._wanted), fresh=True)

    def _refresh(self, _fresh: bool) -> Parts:
        with self._lock:
            wanted, is_full, self._wants_full_read = self._wanted, self._wants_full_read, False
        is_full |= len(self._slots) <= SMALL_POOL
        is_listing = is_full or self._listings.is_due
        controls = startd_controls(self._tools) if is_listing else []
        self.reader.expect_delay(_SECONDS_FOR_A_LARGE_POOL)
        if not self._projection.has_sample and _gains_by_a_sample(wanted):
            self._projection = SlotProjection(self._sample())
        if is_full:
            self._read_all(wanted)
        # New names are of a later moment than the rest, so slots that changed between are sought.
        elif self._widen(wanted) or is_listing:
            self._list()
        else:
            self._read_changes(self._next_unread)
        if self._has_namesakes and "MyAddress" not in self._identity:
            self._identity += ("MyAddress",)
            self._read_all(wanted)
        slots = tuple(self._slots.values())
        rest = min(len(slots) / _SLOTS_PER_SECOND_OF_REST, _LONGEST_USUAL_REST)
        self.reader.rest_at_least(max(_REST_SECONDS, rest))
        if is_listing:
            self._stopped = tuple(sorted(stopped_startds(controls, slots) if controls else ()))
            self._listings.due_in(rest * _RESTS_BETWEEN_LISTINGS)
        elif self._stopped:
            self._stopped = tuple(sorted(set(self._stopped) - {slot.startd for slot in slots}))
        return {"slots": slots, "stopped_machines": self._stopped}

    def _sample(self) -> list[ClassAd]:
        """A few whole ads. The collector's first are often alike, so we draw them if we can."""
        ask = partial(central_manager.slot_ads, self._tools, limit=_SAMPLE_SIZE)
        drawn = ask(f"{NOT_DYNAMIC} && random(10) == 0")
        return drawn if len(drawn) == _SAMPLE_SIZE else ask(NOT_DYNAMIC)

    def _read_all(self, wanted: Selections) -> None:
        selections, answers = self._fetch(wanted, {})
        self._slots, self._selections = self._merged(*answers.values()), selections
        self._note_newest(self._slots)

    def _widen(self, wanted: Selections) -> bool:
        """Fetch only the names that are new. Tells whether there were any."""
        selections, answers = self._fetch(wanted, self._selections)
        if answers:
            present = _among(self._slots, answers.get(EVERY_SLOT, self._slots))
            self._slots = self._merged(present, *answers.values())
        self._selections = selections
        return bool(answers)

    def _fetch(self, wanted: Selections, had: Selections) -> tuple[Selections, dict[str, _Slots]]:
        """Query for the names that `had` lacks, and then for those that they refer to."""
        selections = {
            where: had.get(where, frozenset()) for where in self._projection.selections(wanted)
        }

        def fetch(where: str) -> _Slots | None:
            slots: _Slots | None = None
            for _ in range(_MOST_ROUNDS):
                needed = self._projection.selections(wanted).get(where, frozenset())
                if not (keys := needed - selections[where]):
                    break
                found = self._query(where, keys)
                slots = found if slots is None else self._merged(_among(slots, found), found)
                selections[where] |= keys
            return slots

        answers = zip(selections, at_once(fetch, list(selections)), strict=True)
        return selections, {where: slots for where, slots in answers if slots is not None}

    def _list(self) -> None:
        """Drop the slots that have left, and read any whose update came with an old stamp."""
        rows = central_manager.slot_values(self._tools, (*_STAMPS, *self._identity))
        listed, known = {row[2:]: row[:2] for row in rows}, self._slots
        self._has_namesakes |= len(listed) < len(rows)
        ads = [slot.ad for slot in known.values()]
        columns = ([text or "undefined" for text in texts_across(ads, key)] for key in _STAMPS)
        stamps = dict(zip(known, zip(*columns, strict=True), strict=True))
        changed = [stamp[0] for key, stamp in listed.items() if stamps.get(key) != stamp]
        self._slots = {key: known[key] for key in listed if key in known}
        if changed:
            self._read_changes(min(map(_seconds, changed)))
            slots = self._slots
            self._slots = {key: slots[key] for key in chain(listed, slots) if key in slots}

    def _read_changes(self, since: int) -> None:
        recent = f"(LastHeardFrom ?: 0) >= {since}"
        (_, common), *others = self._selections.items()
        found = self._query(recent, common)
        more = {
            f"{recent} && ({where})": keys
            for where, keys in others
            if any(_may_select(where, slot.ad) for slot in yielding(found.values()))
        }
        answers = at_once(lambda selection: self._query(*selection), list(more.items()))
        self._slots = self._slots | self._merged(found, *answers)
        self._note_newest(found)

    def _note_newest(self, read: _Slots) -> None:
        stamps = texts_across((slot.ad for slot in read.values()), _STAMPS[0])
        newest = max(map(_seconds, stamps), default=self._newest)
        if newest != self._newest:
            self._newest, self._newest_seen_at = newest, self._clock()
        # More updates may come within the newest second, so it is read again once it is over.
        self._next_unread = newest + (self._clock() - self._newest_seen_at >= _REST_SECONDS)

    def _query(self, where: str, keys: frozenset[str]) -> _Slots:
        fetched = None if keys == WHOLE else keys.union(map(str.lower, self._identity))
        names = list(map(self._projection.spelling, sorted(fetched or ())))
        ads = central_manager.slot_ads(self._tools, where, names)
        columns = [strings_across(ads, name) for name in self._identity]
        if fetched:
            self._projection.learn(ads, fetched)
            ads = [ad.projected(fetched) for ad in yielding(ads, 1000)]
        slots = dict(zip(zip(*columns, strict=True), map(Slot, columns[0], ads), strict=True))
        self._has_namesakes |= len(slots) < len(ads)
        return slots

    def _merged(self, slots: _Slots, *answers: _Slots) -> _Slots:
        """`slots`, with what further queries have fetched of them."""
        merged = dict(slots)
        for answer in answers:
            keys = [key for key in answer if key in merged]
            pairs = ((merged[key].ad, answer[key].ad) for key in yielding(keys))
            ads = widened_ads(pairs, self._projection.spelling)
            merged |= {key: Slot(key[0], ad) for key, ad in zip(keys, ads, strict=True)}
        return merged


def _among(slots: _Slots, present: _Slots) -> _Slots:
    return {key: slot for key, slot in slots.items() if key in present}


def _gains_by_a_sample(wanted: Selections) -> bool:
    """Whole ads need none, and nor does a table, whose attributes are plain and rightly spelled."""
    plain = _ALWAYS.union(*SLOT_STATES.slots.values())
    return ANYTHING not in wanted[EVERY_SLOT] and not all(map(plain.issuperset, wanted.values()))


def _seconds(stamp: str | None) -> int:
    return int(stamp) if stamp and stamp.isdecimal() else 0


def _may_select(constraint: str, ad: ClassAd) -> bool:
    try:
        return holds(Expr(constraint), ad)
    except NotFetched:
        return True
