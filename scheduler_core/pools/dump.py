"""A pool that was saved to files, and the saving of one."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from scheduler_core.classad import (
    AdFormatError,
    BudgetExceeded,
    ClassAd,
    Expr,
    load_ads,
    write_ads,
)
from scheduler_core.classad.formats.source import Progress
from scheduler_core.model import Factory, Feed, Job, JobId, JobRef, Listing, Slot, Snapshot
from scheduler_core.model.selection import select
from scheduler_core.pools.pool import BadRequest, Pool, PoolInfo

_SUFFIXES = (".ads", ".json")
_PARTS = (
    "jobs", "slots", "factories", "users", "schedds", "negotiators", "absent", "history",
    "settings",
)  # fmt: skip
_SLOT_TYPES = ("", "machine", "slot")
# Whoever holds a claim id or a transfer key can use the slot, and environments often hold tokens.
_SECRET = re.compile(
    r".*claimid(s|list)?|capability|transferkey|(orig_?)?env(ironment)?(v?[12])?", re.IGNORECASE
)


class DumpPool(Pool):
    """A folder with jobs.ads and slots.ads, or jobs.json and slots.json. Read on first use."""

    def __init__(self, folder: str | os.PathLike[str], *, progress: Progress | None = None) -> None:
        #: Called on the reading thread with the fraction read, and with 1 only at the end.
        self.progress = progress
        self._folder = Path(folder)
        if not self._folder.is_dir():
            raise BadRequest(f"{folder} is not a folder; a dump is a folder with jobs.ads in it")
        for part in ("jobs", "slots"):
            if _file_of(self._folder, part) is None:
                raise BadRequest(f"{folder} has neither {part}.ads nor {part}.json")

    @property
    def info(self) -> PoolInfo:
        return PoolInfo(name=str(self._folder), kind="dump", is_live=False, is_read_only=True)

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return self._snapshot

    def jobs(
        self,
        refs: Collection[JobId | JobRef] | None = None,
        constraint: Expr | None = None,
        *,
        whole: bool = True,
    ) -> Listing:
        dump = self._snapshot
        if refs is not None and len(self._schedd_names) == 1:
            refs = [
                ref._replace(schedd="") if ref.schedd in self._schedd_names else ref for ref in refs
            ]
        try:
            jobs = select(dump.jobs, refs, constraint, dump.context)
            factories = select(dump.factories, refs, constraint, dump.context)
        except BudgetExceeded as error:
            raise BadRequest(f"the constraint was stopped: {error}") from None
        return Listing(jobs=jobs, factories=factories, feeds=dump.feeds, warnings=dump.warnings)

    @cached_property
    def _schedd_names(self) -> set[str]:
        return {_schedd_of(job.ad) for job in self._snapshot.jobs}

    @cached_property
    def _snapshot(self) -> Snapshot:
        snapshot = _read(self._folder, lambda done: self._tell(0.99 * done))
        self._tell(1)
        return snapshot

    def _tell(self, done: float) -> None:
        if self.progress:
            self.progress(done)


def _file_of(folder: Path, part: str) -> Path | None:
    present = {path.name.lower(): path for path in folder.iterdir()}
    return next((present[part + end] for end in _SUFFIXES if part + end in present), None)


def _schedd_of(ad: ClassAd) -> str:
    return ad.string("GlobalJobId").partition("#")[0] or ad.string("ScheddName")


def _read(folder: Path, progress: Progress) -> Snapshot:
    ads: dict[str, list[ClassAd]] = {part: [] for part in _PARTS}
    warnings: list[str] = []
    saved_at = 0.0
    for part in _PARTS:
        if path := _file_of(folder, part):
            try:
                file = load_ads(path, progress=progress if part == "jobs" else None)
            except AdFormatError as error:
                raise BadRequest(str(error)) from None
            except OSError as error:
                raise BadRequest(f"cannot read {path}: {error.strerror}") from None
            ads[part] = list(_identified(file.ads, part, path, file.warnings))
            warnings += file.warnings
            saved_at = max(saved_at, path.stat().st_mtime)

    schedds = [_schedd_of(ad) for ad in ads["jobs"]]
    is_shared = len(set(schedds) - {""}) > 1
    listed = [
        Job.of(ad, at if is_shared else "") for ad, at in zip(ads["jobs"], schedds, strict=True)
    ]
    jobs = {job.id: job for job in listed}
    if len(jobs) < len(listed):
        warnings.append(f"{folder}: some jobs are listed twice; the last ad of each is used")
    makers = [job.ad for job in listed if job.ad.lookup("jobmaterializenextprocid")] + ads[
        "factories"
    ]
    factories = [Factory.of(ad, _schedd_of(ad) if is_shared else "") for ad in makers]
    now = _time_of(ads["jobs"], ads["slots"]) or saved_at
    return Snapshot(
        now=now,
        jobs=tuple(jobs.values()),
        factories=tuple({factory.id: factory for factory in factories}.values()),
        slots=tuple({slot.name: slot for slot in map(Slot.of, ads["slots"])}.values()),
        users=tuple(ads["users"]),
        schedds=tuple(ads["schedds"]),
        negotiators=tuple(ads["negotiators"]) if _file_of(folder, "negotiators") else None,
        absent_slots=tuple(map(Slot.of, ads["absent"])),
        history=tuple(
            Job.of(ad, _schedd_of(ad) if is_shared else "", is_whole=False) for ad in ads["history"]
        ),
        settings={name.upper(): ad.string(name) for ad in ads["settings"] for name in ad},
        feeds=(Feed(name=str(folder), read_at=now, schedd=""),),
        warnings=tuple(warnings),
    )


def _identified(ads: list[ClassAd], part: str, path: Path, warnings: list[str]) -> list[ClassAd]:
    """The ads that say which job or slot they are."""
    needed = {"jobs": ("ClusterId", "ProcId"), "slots": ("Name",)}.get(part, ())
    kept = ads
    for name in needed:
        kept = [ad for ad in kept if ad.lookup(name.lower()) is not None]
    if len(kept) < len(ads):
        problem = f"{path}: {len(ads) - len(kept)} of {len(ads)} ads have no {' or '.join(needed)}"
        if not kept:
            raise BadRequest(f"{problem}, so these are not {part}")
        warnings.append(f"{problem}, and are left out; is the file cut short?")
    return _slots_among(kept, path, warnings) if part == "slots" else kept


def _slots_among(ads: list[ClassAd], path: Path, warnings: list[str]) -> list[ClassAd]:
    """`condor_status -any` also lists daemons and submitters, and they have names too."""
    slots = [ad for ad in ads if ad.string("MyType").lower() in _SLOT_TYPES]
    if len(slots) < len(ads):
        problem = (
            f"{path}: by their MyType, {len(ads) - len(slots)} of {len(ads)} ads are not slots"
        )
        if not slots:
            raise BadRequest(problem)
        warnings.append(f"{problem}, and are left out")
    return slots


def _time_of(jobs: list[ClassAd], slots: list[ClassAd]) -> int:
    server_time = max((ad.integer("ServerTime") for ad in jobs), default=0)
    stamps = (ad.integer(name) for ad in slots for name in ("LastHeardFrom", "MyCurrentTime"))
    return server_time or max(stamps, default=0)


def save_dump(snapshot: Snapshot, folder: Path) -> None:
    """Save a snapshot whose jobs are whole, without its secrets. Raises OSError."""
    # Stamping the jobs makes the snapshot's time the dump's time.
    stamp = {"ServerTime": Expr(str(int(snapshot.now)))}
    parts: dict[str, Iterable[ClassAd]] = {
        "jobs": (job.ad.updated(stamp) for job in snapshot.jobs),
        "slots": (slot.ad for slot in snapshot.slots),
        "factories": [
            each.ad.updated({"ScheddName": each.id.schedd}) for each in snapshot.factories
        ],
        "users": snapshot.users,
        "schedds": snapshot.schedds,
        # Even with none there is a file, since having no file means not knowing.
        "negotiators": () if snapshot.negotiators is None else iter(snapshot.negotiators),
        "absent": [slot.ad for slot in snapshot.absent_slots],
        "history": [job.ad for job in snapshot.history],
        "settings": [ClassAd(snapshot.settings)] if snapshot.settings else [],
    }
    folder.mkdir(parents=True, exist_ok=True)
    # Written aside first, so that a failure leaves an earlier dump as it was.
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        for part, ads in parts.items():
            if ads:
                path = Path(aside, f"{part}.ads")
                with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
                    file.writelines(write_ads(map(_without_secrets, ads)))
        for part in parts:
            written, final = Path(aside, f"{part}.ads"), folder / f"{part}.ads"
            if written.exists():
                written.replace(final)
            else:
                final.unlink(missing_ok=True)


def _without_secrets(ad: ClassAd) -> ClassAd:
    return ad.without(*filter(_SECRET.fullmatch, ad))
