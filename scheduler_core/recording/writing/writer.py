"""Turning a pool's ads into a reading's changes, against what the recording already has."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import takewhile

from scheduler_core.classad import ClassAd
from scheduler_core.model import Job, JobId, Snapshot
from scheduler_core.model.snapshot_parts import PARTS
from scheduler_core.pools.file_copy import FileCopy
from scheduler_core.recording.format.packing import (
    BATCH_SIZE,
    SEPARATOR,
    Packer,
    Unpacker,
    template_of,
)
from scheduler_core.recording.format.rows import (
    FILES,
    ORDER,
    Changes,
    Rows,
    change_between,
    compressed,
    file_keys,
    file_rows,
    in_lines,
    job_key,
)
from scheduler_core.recording.moment import Moment
from scheduler_core.recording.replay import OTHER_PARTS, queued_job
from scheduler_core.recording.writing.store import Reading
from scheduler_core.support.cancel import yielding

#: What tells apart the ads of a part other than the jobs and the slots.
_NAMES = ("MyType", "Name", "ScheddName", "User", "ClusterId")
_LONGEST_ORDER = 1000
# The jobs of a smaller cluster, such as a DAG's nodes, share a template with their owner's others.
_LEAST_IN_A_FAMILY = 10
# Opening a moment replays the changes since the last full one.
_CHANGES_PER_FULL_MOMENT = 1.5
_EVENTS_PER_LINE = 500


class RowWriter:
    def __init__(self, next_batch: int) -> None:
        self._packer = Packer(next_batch)
        self._rows: Rows = {"jobs": {}, FILES: {}}
        #: By part and key, the rows as they were at the last moment, if they have changed since.
        self._before: dict[str, dict[str, str | None]] = {}
        #: By part and key, the ads that the rows were made from, to skip those that are the same.
        self._ads: dict[str, dict[str, ClassAd]] = {}
        self._full_bytes = self._bytes_since_full = 0
        #: The time of the last full moment.
        self.last_full = 0

    def set_jobs(self, jobs: Sequence[Job]) -> None:
        self._set("jobs", zip([job_key(job.id) for job in jobs], self._packed(jobs), strict=True))

    def set_files(self, job: JobId, copies: Mapping[str, FileCopy]) -> None:
        old = takewhile(self._rows[FILES].__contains__, file_keys(job))
        self._set(FILES, (dict.fromkeys(old) | file_rows(job, copies)).items())

    def drop_jobs(self, ids: Iterable[JobId]) -> None:
        for each in yielding(ids):
            self._set("jobs", [(job_key(each), None)])
            self.set_files(each, {})

    def jobs(self, now: int) -> tuple[Job, ...]:
        """The queue as it is recorded."""
        unpacker, rows = Unpacker(self._packer.templates.__getitem__), self._rows["jobs"]
        unpacker.now, keys = now, sorted(rows)
        return tuple(map(queued_job, keys, unpacker.unpack(map(rows.__getitem__, keys))))

    def reading(
        self,
        moment: Moment,
        snapshot: Snapshot,
        finished: Sequence[Job],
        files_of_finished: Mapping[str, str],
        events: Sequence[Sequence[object]],
        *,
        is_full: bool,
    ) -> Reading:
        """The moment with the jobs that were set, and all else from `snapshot`."""
        self._set_part("slots", [(s.name, s.startd, s.ad) for s in yielding(snapshot.slots)])
        unread = []
        for part in OTHER_PARTS:
            ads = PARTS[part].to_ads(snapshot)
            unread += [part] * (ads is None)
            named = (("/".join(map(ad.projected(None).string, _NAMES)), ad) for ad in ads or ())
            self._set_part(part, [(key, (part, key.partition("/")[0]), ad) for key, ad in named])
        keys = (f"{job_key(job.id)} {place}" for place, job in enumerate(finished))
        history = dict(zip(keys, self._packed(finished), strict=True))
        is_full |= self._bytes_since_full >= _CHANGES_PER_FULL_MOMENT * self._full_bytes
        changes = compressed(in_lines(self._rows if is_full else self._changes()))
        self._before = {}
        batches = self._packer.take_new_batches().items()
        starts = range(0, len(events), _EVENTS_PER_LINE)
        reading = Reading(
            moment=moment,
            is_full=is_full,
            header={
                "now": snapshot.now,
                "feeds": [{name: getattr(f, name) for name in f.__slots__} for f in snapshot.feeds],
                "warnings": snapshot.warnings,
                "stopped_machines": snapshot.stopped_machines,
                "unread": unread,
            },
            changes=changes,
            events=compressed(events[at : at + _EVENTS_PER_LINE] for at in starts)
            if events
            else None,
            history=compressed(in_lines({"history": history, FILES: files_of_finished}))
            if history
            else None,
            finished=finished[::-1],
            # Each is a text within its line, so that only those that are used need be parsed.
            templates={number: compressed(map(json.dumps, batch)) for number, batch in batches},
        )
        self._bytes_since_full += len(changes)
        if is_full:
            self.last_full, self._full_bytes, self._bytes_since_full = moment.time, len(changes), 0
            parts = (
                history,
                *(rows for part, rows in self._rows.items() if part not in (ORDER, FILES)),
            )
            in_use = {template_of(row) for rows in parts for row in yielding(rows.values(), 1000)}
            self._packer.keep_only(in_use)
            reading.batches_in_use = {each // BATCH_SIZE for each in in_use}
        return reading

    def _packed(self, jobs: Sequence[Job]) -> list[str]:
        def family(job: Job) -> Hashable:
            is_large = job.ad.integer("TotalSubmitProcs", _LEAST_IN_A_FAMILY) >= _LEAST_IN_A_FAMILY
            return job.id.schedd, job.id.cluster if is_large else job.owner, job.status

        return self._packer.pack([(family(job), job.ad) for job in yielding(jobs)])

    def _set_part(self, part: str, ads: list[tuple[str, Hashable, ClassAd]]) -> None:
        """Each ad comes with its name and its family."""
        known, current = self._ads.get(part, {}), dict[str, ClassAd]()
        new: dict[str, tuple[Hashable, ClassAd]] = {}
        for key, family, ad in yielding(ads, 500):
            while key in current:
                key += "'"
            current[key] = ad
            if known.get(key) is not ad:
                new[key] = family, ad
        self._ads[part] = current
        self._set(part, dict.fromkeys(known.keys() - current.keys()).items())
        self._set(part, zip(new, self._packer.pack(list(new.values())), strict=True))
        has_order = len(current) <= _LONGEST_ORDER and list(current) != sorted(current)
        self._set(ORDER, [(part, SEPARATOR.join(current) if has_order else None)])

    def _set(self, part: str, new: Iterable[tuple[str, str | None]]) -> None:
        rows, before = self._rows.setdefault(part, {}), self._before.setdefault(part, {})
        for key, row in yielding(new, 500):
            if row != rows.get(key):
                before.setdefault(key, rows.get(key))
                if row is None:
                    del rows[key]
                else:
                    rows[key] = row

    def _changes(self) -> Changes:
        return {
            part: {
                key: change_between(old, self._rows[part].get(key))
                for key, old in yielding(before.items())
            }
            for part, before in self._before.items()
        }
