"""The header's line: which pool this is, how old the data is, and the totals."""

from collections.abc import Iterator, Sequence

from condor_tui.views.reading import Reading
from condor_tui.views.styled import Line, Span, bar, joined, sparkline
from scheduler_core.model import JobStatus, units
from scheduler_core.pools import PoolInfo

_LONGEST_BRIEF_NAME = 18
_FRESH_SECONDS = 3


def age(reading: Reading, clock: float) -> Span:
    """That of the oldest data shown."""
    snapshot = reading.snapshot
    times = [feed.read_at for feed in snapshot.feeds if feed.read_at is not None]
    if not times:
        return ("no data yet", "warning")
    seconds = max(0, clock - min(times))
    rough = " ".join(units.duration(seconds).split()[:2])
    if snapshot.failures:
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


def totals(reading: Reading, idle_trend: Sequence[int]) -> Iterator[Line]:
    """From the fullest form to the shortest."""
    counts = reading.job_counts
    idle, held = counts[JobStatus.IDLE], counts[JobStatus.HELD]
    running = sum(count for status, count in counts.items() if status.is_on_a_slot)

    def figure(label: str, count: int, role: str = "strong") -> list[Span]:
        return [(f"{label} ", "muted"), (f"{count:,}", role if count else "muted")]

    jobs = [
        figure("idle", idle),
        figure("running", running, "good"),
        figure("held", held, "warning"),
    ]
    cores: list[Span] = []
    meter: list[Span] = []
    if reading.cores:
        cores = [("cores ", "muted"), (f"{reading.cores_in_use / reading.cores:.0%}", "strong")]
        meter = [(" ", ""), *bar(reading.cores_in_use, reading.cores, 8)]
    trend = [(f" {line}", "accent")] if (line := sparkline(idle_trend)) else []
    yield joined([jobs[0] + trend, *jobs[1:], cores + meter], "  ")
    yield joined([*jobs, cores], "  ")
    yield joined(jobs, "  ")
    yield joined(
        [figure("○", idle), figure("●", running, "good"), figure("■", held, "warning")], " "
    )


def problems(count: int | None, alarm: str = "") -> Line:
    if count is None:
        return ""
    if alarm:
        return [(f"✗ {alarm}" + (f" +{count - 1:,}" if count > 1 else ""), "bad")]
    return [(units.counted(count, "problem"), "bad")] if count else [("✓ healthy", "good")]
