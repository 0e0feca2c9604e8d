"""The files of a dump, made into a snapshot."""

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from scheduler_core.classad import AdFormatError, ClassAd, load_ads
from scheduler_core.classad.bulk_lookup import integers_across, texts_across
from scheduler_core.classad.formats import collector_paused
from scheduler_core.classad.formats.text_window import Progress
from scheduler_core.model import Factory, Feed, Job, JobId, Slot, Snapshot
from scheduler_core.pools.pool import BadRequest
from scheduler_core.support.cancel import yielding

GAP_WORDS = "when this dump was saved: "
_SUFFIXES = (".ads", ".json")
_PARTS = (
    "jobs", "slots", "factories", "users", "schedds", "negotiators", "absent", "history",
    "settings", "gaps",
)  # fmt: skip
_OPEN_STRING = re.compile(r'"[^"\\]+')
_REWRITTEN = (
    "its expressions have become strings, as jq and the like turn \\/Expr into /Expr; "
    "use the file as HTCondor wrote it"
)
_SLOT_TYPES = ("", "machine", "slot")


def file_of(folder: Path, part: str) -> Path | None:
    present = {path.name.lower(): path for path in folder.iterdir()}
    return next((present[part + end] for end in _SUFFIXES if part + end in present), None)


def schedds_of(ads: Sequence[ClassAd]) -> list[str]:
    """A GlobalJobId begins with its schedd's name, which is quicker to find in the text."""
    starts = [text and text.partition("#")[0] for text in texts_across(ads, "globaljobid")]
    names: dict[str | None, str] = {
        start: start[1:] for start in set(starts) if start and _OPEN_STRING.fullmatch(start)
    }
    return [
        name or ad.string("GlobalJobId").partition("#")[0] or ad.string("ScheddName")
        for name, ad in zip(map(names.get, starts), yielding(ads, 5000), strict=True)
    ]


def read_dump(folder: Path, progress: Progress) -> Snapshot:
    files = {part: path for part in _PARTS if (path := file_of(folder, part))}
    warnings: list[str] = []
    try:
        saved_at = max((path.stat().st_mtime for path in files.values()), default=0)
        with collector_paused():
            return _snapshot(folder, _load(files, warnings, progress), warnings, saved_at)
    except AdFormatError as error:
        raise BadRequest(str(error)) from None
    except OSError as error:
        raise BadRequest(f"cannot read {error.filename or folder}: {error.strerror}") from None


def _load(
    files: dict[str, Path], warnings: list[str], progress: Progress
) -> dict[str, list[ClassAd]]:
    sizes = {part: path.stat().st_size for part, path in files.items()}
    ads, total, done = {}, sum(sizes.values()) or 1, 0

    def tell(fraction: float) -> None:
        progress((done + fraction * sizes[part]) / total)

    for part, path in files.items():
        file = load_ads(path, progress=tell)
        if file.ads and file.ads[0].string("Requirements").startswith("/Expr("):
            raise BadRequest(f"{path}: {_REWRITTEN}")
        ads[part] = _identified(file.ads, part, path, file.warnings)
        warnings += file.warnings
        done += sizes[part]
    return ads


def _snapshot(
    folder: Path, present: dict[str, list[ClassAd]], warnings: list[str], saved_at: float
) -> Snapshot:
    ads = {part: present.get(part, []) for part in _PARTS}
    gaps = [_gap(ad) for ad in ads["gaps"]]
    schedds = schedds_of(ads["jobs"])
    is_shared = len({*schedds, *(gap.schedd or "" for gap in gaps)} - {""}) > 1

    def labels(some: Sequence[ClassAd]) -> list[str]:
        return schedds_of(some) if is_shared else [""] * len(some)

    listed = _jobs(ads["jobs"], schedds if is_shared else labels(ads["jobs"]))
    jobs = {job.id: job for job in yielding(listed, 2000)}
    if len(jobs) < len(listed):
        warnings.append(f"{folder}: some jobs are listed twice; the last ad of each is used")
    are_made_late = texts_across(ads["jobs"], "jobmaterializenextprocid")
    makers = [*compress(ads["jobs"], are_made_late), *ads["factories"]]
    factories = {each.id: each for each in map(Factory.of, makers, labels(makers))}
    history = _jobs(ads["history"], labels(ads["history"]))
    history.sort(key=lambda job: -job.ad.integer("EnteredCurrentStatus"))
    now = _time_of(ads["jobs"], ads["slots"]) or saved_at
    return Snapshot(
        now=now,
        jobs=tuple(jobs.values()),
        factories=tuple(factories.values()),
        slots=tuple({slot.name: slot for slot in map(Slot.of, yielding(ads["slots"]))}.values()),
        users=tuple(ads["users"]),
        schedds=tuple(ads["schedds"]),
        negotiators=tuple(ads["negotiators"]) if "negotiators" in present else None,
        absent_slots=tuple(map(Slot.of, ads["absent"])),
        history=tuple(history),
        settings={name.upper(): ad.string(name) for ad in ads["settings"] for name in ad},
        feeds=(Feed(name=str(folder), read_at=now, schedd=""), *gaps),
        warnings=tuple(warnings),
    )


def _jobs(ads: list[ClassAd], schedds: list[str]) -> list[Job]:
    ids = map(JobId, integers_across(ads, "ClusterId"), integers_across(ads, "ProcId"), schedds)
    return list(map(Job, ids, yielding(ads, every=500)))


def _gap(ad: ClassAd) -> Feed:
    return Feed(
        name=ad.string("Name"),
        read_at=None,
        problem=GAP_WORDS + ad.string("Problem"),
        schedd=ad.string("ScheddName") if "ScheddName" in ad else None,
    )


def _identified(ads: list[ClassAd], part: str, path: Path, warnings: list[str]) -> list[ClassAd]:
    """The ads that say which job or slot they are."""
    needed = {"jobs": ("ClusterId", "ProcId"), "slots": ("Name",)}.get(part, ())
    kept = ads
    for name in needed:
        kept = list(compress(kept, texts_across(kept, name.lower())))
    if len(kept) < len(ads):
        problem = f"{path}: {len(ads) - len(kept)} of {len(ads)} ads have no {' or '.join(needed)}"
        if not kept:
            raise BadRequest(f"{problem}, so these are not {part}, or the file is cut short")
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
    stamps = (
        each for name in ("LastHeardFrom", "MyCurrentTime") for each in integers_across(slots, name)
    )
    return max(integers_across(jobs, "ServerTime"), default=0) or max(stamps, default=0)
