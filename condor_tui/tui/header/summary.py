"""The header's text: the pool, its data's age and its totals, then the banner of problems."""

import time
from collections.abc import Iterator, Sequence

from condor_tui.common.styled_text import Line, Span, bar, joined
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState, feed_problem
from condor_tui.tui.data.trends import Moments, between, time_of_day
from scheduler_core.model import units
from scheduler_core.model.snapshot import STALE_SECONDS
from scheduler_core.pools import PoolInfo

_SECONDS_OF_SPARKLINE = 600
_LEVELS = "▁▂▃▄▅▆"
# The least range drawn, as a share of the peak: one job among thousands is not a surge.
_LEAST_RANGE = 0.1
_LONGEST_BRIEF_NAME = 18
_FRESH_SECONDS = 3
_STATUS_STYLES = (("idle", "○", "strong"), ("running", "●", "good"), ("held", "■", "warning"))
_MOST_BANNER_LINES = 3


def sparkline(moments: Moments, figure: str, end: float, width: int) -> str:
    """The figure over the ten minutes up to `end`; empty while there is no trend to show."""
    recent = between(moments, end - _SECONDS_OF_SPARKLINE, end)
    values = [getattr(each.figures, figure) for each in recent if not each.has_silent_feed]
    if len(values) > width > 1:
        values = [values[i * (len(values) - 1) // (width - 1)] for i in range(width)]
    if min(len(values), width) < 3 or min(values) == max(values):
        return ""
    low = min(values)
    step = max(max(values) - low, max(values) * _LEAST_RANGE) / (len(_LEVELS) - 1)
    return "".join(_LEVELS[round((value - low) / step)] for value in values)


def is_stale(pool_state: PoolState, clock: float) -> bool:
    """Whether a source has failed, or the console could get no newer snapshot."""
    ages = [clock - feed.read_at for feed in pool_state.snapshot.feeds if feed.read_at is not None]
    is_old = pool_state.pool.info.is_live and max(ages, default=0) > STALE_SECONDS
    return is_old or bool(pool_state.snapshot.failures)


def _roughly(seconds: float) -> str:
    return " ".join(units.duration(seconds).split()[:2])


def age(pool_state: PoolState, clock: float, *, is_paused: bool = False) -> Span:
    """The age of the oldest data shown."""
    snapshot = pool_state.snapshot
    times = [feed.read_at for feed in snapshot.feeds if feed.read_at is not None]
    if not times:
        return ("no data yet", "warning")
    seconds = max(0, clock - min(times))
    rough = _roughly(seconds)
    if is_paused:
        return (f"‖ PAUSED {rough}", "warning")
    if is_stale(pool_state, clock):
        return (f"STALE {rough}", "bad")
    return ("just now" if seconds < _FRESH_SECONDS else f"{rough} ago", "muted")


def as_of(moment: float, now: float) -> Span:
    rough = _roughly(max(0, now - moment))
    return f" as of {time_of_day(moment, now)}, {rough} ago ", "alarm"


def identity(info: PoolInfo, freshness: Span, user: str = "", *, is_brief: bool) -> list[Span]:
    # The time says that this is a recording, and on a narrow screen the totals need the room.
    name, kind = info.name, "" if is_brief and info.as_of else info.kind
    if is_brief:
        name, kind = name.rstrip("/").rpartition("/")[2], kind.removesuffix(" HTCondor")
        user = user.partition("@")[0]
        if len(name) > _LONGEST_BRIEF_NAME:
            name = name[: _LONGEST_BRIEF_NAME - 1] + "…"
    locked = [("read-only", "warning")] if info.is_read_only and info.is_live else []
    who = [("as ", "muted"), (user, "")] if user and info.is_live else []
    return joined([[(name, "key")], [(kind, "muted")], who, locked, [freshness]])


def totals(pool_state: PoolState, moments: Moments) -> Iterator[Line]:
    """The forms of the totals, from the fullest to the shortest."""
    figures = pool_state.figures
    if not (pool_state.is_complete or pool_state.snapshot.jobs):
        return  # Zeros would say that the queue is empty.

    def jobs(trend_width: int, *, by_sign: bool = False) -> list[Span]:
        parts = []
        for name, sign, role in _STATUS_STYLES:
            count = getattr(figures, name)
            trend = sparkline(moments, name, pool_state.snapshot.now, trend_width)
            label = (f"{sign if by_sign else name} ", "muted")
            number = (f"{count:,}", role if count else "muted")
            parts.append([label, number, (f" {trend}" if trend else "", "accent")])
        return joined(parts, " " if by_sign else "  ")

    cores: list[Span] = []
    meter: list[Span] = []
    if (use := pool_state.resources["Cpus"]).total:
        cores = [("cores ", "muted"), (f"{use.share:.0%}", "strong")]
        meter = [(" ", ""), *bar(use.in_use, use.total, 8)]
    for trend_width, more in ((12, cores + meter), (6, cores + meter), (4, cores), (4, [])):
        yield joined([jobs(trend_width), more], "  ")
    yield jobs(4, by_sign=True)
    yield jobs(0, by_sign=True)


def problems(count: int | None, alarm: str = "") -> Line:
    if count is None:
        return ""
    if alarm:
        return [(f"✗ {alarm}" + (f" +{count - 1:,}" if count > 1 else ""), "bad")]
    return [(units.pluralize(count, "problem"), "bad")] if count else [("✓ healthy", "good")]


def banner_problems(
    pool_state: PoolState | None, read_problem: str, login_problem: str, warnings: Sequence[str]
) -> list[Span]:
    snapshot = pool_state and pool_state.snapshot
    clock = snapshot.now if snapshot and pool_state and pool_state.is_past else time.time()
    failures = [feed_problem(feed, clock) for feed in snapshot.failures] if snapshot else []
    # A schedd that refuses to be read has said the same in its feed.
    if not any(login_problem.partition(": ")[2] in each for each in failures):
        failures.append(login_problem)
    errors = [(f"✗ {text}", "bad") for text in (read_problem, *failures) if text]
    lesser = [*warnings, *(snapshot.warnings if snapshot else ())]
    return errors + [(f"! {text}", "warning") for text in lesser]


def banner_lines(every: Sequence[Span], width: int, *, is_retried: bool) -> list[Line]:
    shown = every if len(every) <= _MOST_BANNER_LINES else every[: _MOST_BANNER_LINES - 1]
    lines: list[Line] = [[(text.partition("\n")[0], role)] for text, role in shown]
    advice: list[Line] = []
    if len(shown) < len(every):
        advice.append([(f"and {len(every) - len(shown):,} more", "muted")])
        advice.append(_hint("app.warnings", "lists them"))
    elif any(len(text) > width or "\n" in text for text, _ in shown):
        advice.append(_hint("app.warnings", "shows all of it"))
    if any(role == "bad" for _, role in every):
        advice.append([("trying again" * is_retried, "muted")])
        advice.append(_hint("app.pools", "opens another pool"))
    return [*lines, [("  ", ""), *joined(advice)]] if advice else lines


def _hint(binding_id: str, words: str) -> Line:
    return [(key_for(binding_id), "key"), (f" {words}", "muted")]
