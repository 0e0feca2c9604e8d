"""The lines under the header: what cannot be read, what to do about it, and warnings."""

import time
from collections.abc import Sequence

from condor_tui.common.styled_text import Line, Span, joined
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState, feed_problem

_MOST_LINES = 3


def banner_problems(
    pool_state: PoolState | None, read_problem: str, login_problem: str, warnings: Sequence[str]
) -> list[Span]:
    snapshot = pool_state and pool_state.snapshot
    failures = [feed_problem(feed, time.time()) for feed in snapshot.failures] if snapshot else []
    # A schedd that refuses to be read has said the same in its feed.
    if not any(login_problem.partition(": ")[2] in each for each in failures):
        failures.append(login_problem)
    errors = [(f"✗ {text}", "bad") for text in (read_problem, *failures) if text]
    lesser = [*warnings, *(snapshot.warnings if snapshot else ())]
    return errors + [(f"! {text}", "warning") for text in lesser]


def banner_lines(every: Sequence[Span], width: int, *, is_retried: bool) -> list[Line]:
    shown = every if len(every) <= _MOST_LINES else every[: _MOST_LINES - 1]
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
