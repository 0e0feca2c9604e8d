"""The header's line: which pool this is, how old the data is, and the totals."""

from collections.abc import Iterator

from condor_tui.tui.data.pool_state import Reading
from condor_tui.tui.data.styled_text import Line, Span, bar, joined
from condor_tui.tui.header.trends import Figures, Trends
from scheduler_core.model import units
from scheduler_core.model.snapshot import STALE_SECONDS
from scheduler_core.pools import PoolInfo

_LONGEST_BRIEF_NAME = 18
_FRESH_SECONDS = 3
_LOOKS = (("idle", "○", "strong"), ("running", "●", "good"), ("held", "■", "warning"))


def is_stale(reading: Reading, clock: float) -> bool:
    """The reading may be old itself, if the console could get no newer one."""
    ages = [clock - feed.read_at for feed in reading.snapshot.feeds if feed.read_at is not None]
    is_old = reading.pool.info.is_live and max(ages, default=0) > STALE_SECONDS
    return is_old or bool(reading.snapshot.failures)


def age(reading: Reading, clock: float, *, is_paused: bool = False) -> Span:
    """That of the oldest data shown."""
    snapshot = reading.snapshot
    times = [feed.read_at for feed in snapshot.feeds if feed.read_at is not None]
    if not times:
        return ("no data yet", "warning")
    seconds = max(0, clock - min(times))
    rough = " ".join(units.duration(seconds).split()[:2])
    if is_paused:
        return (f"‖ PAUSED {rough}", "warning")
    if is_stale(reading, clock):
        return (f"STALE {rough}", "bad")
    return ("just now" if seconds < _FRESH_SECONDS else f"{rough} ago", "muted")


def identity(info: PoolInfo, freshness: Span, user: str = "", *, is_brief: bool) -> list[Span]:
    name, kind = info.name, info.kind
    if is_brief:
        name, kind = name.rstrip("/").rpartition("/")[2], kind.removesuffix(" HTCondor")
        user = user.partition("@")[0]
        if len(name) > _LONGEST_BRIEF_NAME:
            name = name[: _LONGEST_BRIEF_NAME - 1] + "…"
    locked = [("read-only", "warning")] if info.is_read_only and info.is_live else []
    who = [("as ", "muted"), (user, "")] if user else []
    return joined([[(name, "key")], [(kind, "muted")], who, locked, [freshness]])


def totals(reading: Reading, trends: Trends) -> Iterator[Line]:
    """From the fullest form to the shortest."""
    figures = Figures.of(reading)
    if not (reading.is_complete or reading.snapshot.jobs):
        return  # Zeros would say that the queue is empty.

    def jobs(trend_width: int, *, by_sign: bool = False) -> list[Span]:
        parts = []
        for (name, sign, role), count in zip(_LOOKS, figures, strict=True):
            trend = trends.line(name, trend_width)
            label = (f"{sign if by_sign else name} ", "muted")
            number = (f"{count:,}", role if count else "muted")
            parts.append([label, number, (f" {trend}" if trend else "", "accent")])
        return joined(parts, " " if by_sign else "  ")

    cores: list[Span] = []
    meter: list[Span] = []
    if reading.cores:
        cores = [("cores ", "muted"), (f"{reading.cores_in_use / reading.cores:.0%}", "strong")]
        meter = [(" ", ""), *bar(reading.cores_in_use, reading.cores, 8)]
    for trend_width, more in ((12, cores + meter), (6, cores + meter), (4, cores), (4, [])):
        yield joined([jobs(trend_width), more], "  ")
    yield jobs(4, by_sign=True)
    yield jobs(0, by_sign=True)


def problems(count: int | None, alarm: str = "") -> Line:
    if count is None:
        return ""
    if alarm:
        return [(f"✗ {alarm}" + (f" +{count - 1:,}" if count > 1 else ""), "bad")]
    return [(units.counted(count, "problem"), "bad")] if count else [("✓ healthy", "good")]
