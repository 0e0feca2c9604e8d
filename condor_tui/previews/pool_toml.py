"""The preview of an edit of the embedded pool's pool.toml, with a what-if."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from condor_tui.columns.audit import old_and_new
from condor_tui.columns.column import Column
from condor_tui.columns.impacts import tally
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.preview import Preview, warning_lines
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.files.pool_toml.dotted_keys import KeyChange
from scheduler_core.forecast.what_if import Impact
from scheduler_core.model.units import pluralize
from scheduler_core.operations.edit_pool_toml import draft_policy
from scheduler_core.pools import Pool, Unreachable

_MOST_KEYS_SHOWN, _MOST_NOTES_SHOWN = 3, 4


class PolicySetting(NamedTuple):
    #: The dotted key, which is empty on the row that stands for any other key.
    key: str
    value: str


class _Share(NamedTuple):
    user: str
    cores: tuple[int, int]
    impacts: list[Impact]


def change_line(subject: str, old: str | None, new: str) -> Line:
    return [(f"{subject}: ", ""), (old_and_new(old, new), "strong")]


def preview_policy(pool: Pool, typed: Mapping[str, str]) -> Preview:
    # The import below brings the whole scheduler, which the first screen should not wait for.
    from scheduler_core.forecast.pool_toml_trial import try_policy

    draft = draft_policy(pool, typed)
    if not draft.differences:
        return Preview(question="Nothing to change", lines=["pool.toml says that already."])
    snapshot = pool.snapshot()
    for feed in snapshot.failures:
        raise Unreachable(f"{feed.name}: {feed.problem}")
    trial = try_policy(snapshot, draft.old, draft.new)
    by_user: dict[str, list[Impact]] = {user: [] for user in trial.cores}
    for impact in trial.impacts:
        by_user.setdefault(impact.job.owner, []).append(impact)
    shares = [_Share(user, trial.cores.get(user, (0, 0)), own) for user, own in by_user.items()]
    shares.sort(key=lambda share: (not share.impacts, share.cores[0] == share.cores[1]))
    moved = sum(before != after for before, after in trial.cores.values())
    effect = f"new shares for {pluralize(moved, 'user')}" if moved else "no share changes"
    return Preview(
        question=f"Change {draft.saved.path.name}?",
        lines=[
            *_first(_change_lines(draft.differences), _MOST_KEYS_SHOWN, "change"),
            joined([f"What if: {effect}.", tally(trial.impacts)], "  "),
            *_first(warning_lines(trial.notes), _MOST_NOTES_SHOWN, "warning"),
            [("It applies at once.", "muted")],
        ],
        columns=_SHARE_COLUMNS,
        items=shares,
        act=lambda _: draft.apply(pool),
    )


def _change_lines(differences: Sequence[KeyChange]) -> list[Line]:
    """Keys that change alike share a line. Values that would be lost come first."""
    alike: dict[tuple[str, str], list[str]] = {}
    for key, old, new in sorted(differences, key=lambda each: not each.old):
        alike.setdefault((old, new), []).append(key)
    return [change_line(join_names(keys, 2), *values) for values, keys in alike.items()]


def _first(lines: list[Line], most: int, noun: str) -> list[Line]:
    if len(lines) <= most:
        return lines
    more = pluralize(len(lines) - most + 1, f"more {noun}")
    return [*lines[: most - 1], [(f"and {more}", "muted")]]


def _cores_cell(share: _Share, _: float) -> Line:
    before, after = share.cores
    if before == after:
        return [(f"{before:,}", "muted")]
    return [(f"{before:,} → ", "muted"), (f"{after:,}", "good" if after > before else "warning")]


_SHARE_COLUMNS = (
    Column("USER", lambda share, _: share.user, 32),
    Column("CORES, ONCE SETTLED", _cores_cell),
    Column("JOBS", lambda share, _: tally(share.impacts), 100, 10),
)
