"""The embedded pool's pool.toml: its keys, and the what-if of an edit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from condor_tui.columns.audit import old_and_new
from condor_tui.columns.column import Column
from condor_tui.columns.impacts import tally
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.jobs import Preview
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.files.pool_toml.dotted_keys import KeyChange, every_key
from scheduler_core.forecast.what_if import Impact
from scheduler_core.model.units import pluralize
from scheduler_core.operations.edit_pool_toml import draft_policy
from scheduler_core.pools import PolicyText, Pool, Unreachable

if TYPE_CHECKING:
    from scheduler_core.forecast.pool_toml_trial import PolicyTrial

_MOST_KEYS_SHOWN, _MOST_NOTES_SHOWN = 3, 4


class PolicySetting(NamedTuple):
    #: Empty on the row that stands for any other key.
    key: str
    value: str


class _Share(NamedTuple):
    user: str
    cores: tuple[int, int]
    impacts: list[Impact]


def _key_cell(item: PolicySetting | str, _: float) -> Line:
    if isinstance(item, str):
        return [(item, "strong")]
    name = item.key.rpartition(".")[2] if item.key else "another key, or a new entry…"
    return [(name, "" if item.value else "muted")]


_KEY_COLUMNS = (
    Column("KEY", _key_cell, 40),
    Column("VALUE", lambda item, _: "" if isinstance(item, str) else item.value, 300, 10),
)


def key_table(policy: PolicyText, wanted: Filter, folds: Folds) -> TableData:
    tables: dict[str, list[Row[PolicySetting]]] = {}
    for table, key, value in wanted.keep(
        list(every_key(policy.text)), lambda each: "{}.{} {}".format(*each).lower()
    ):
        setting = PolicySetting(f"{table}.{key}", value)
        tables.setdefault(table, []).append(Row(setting, setting))
    other = PolicySetting("", "")
    roots: list[Row[Any]] = [
        *(Row(table, table, rows) for table, rows in tables.items()),
        Row(other, other),
    ]
    return TableData(_KEY_COLUMNS, roots, folds, caption=str(policy.path))


def read_setting(text: str) -> PolicySetting:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ValueError("write KEY = VALUE, such as group.physics.quota = 8")
    return PolicySetting(key.strip(), value.strip())


def change_line(subject: str, old: str | None, new: str) -> Line:
    return [(f"{subject}: ", ""), (old_and_new(old, new), "strong")]


def preview_policy(pool: Pool, typed: Mapping[str, str]) -> Preview:
    # It brings the whole scheduler, which the first screen should not wait for.
    from scheduler_core.forecast.pool_toml_trial import try_policy

    draft = draft_policy(pool, typed)
    if not draft.differences:
        return Preview(question="Nothing to change", lines=["pool.toml says that already."])
    snapshot = pool.snapshot()
    for feed in snapshot.failures:
        raise Unreachable(f"{feed.name}: {feed.problem}")
    trial = try_policy(snapshot, draft.old, draft.new)
    notes: list[Line] = [[(f"! {note}", "warning")] for note in trial.notes]
    return Preview(
        question=f"Change {draft.saved.path.name}?",
        lines=[
            *_first(_change_lines(draft.differences), _MOST_KEYS_SHOWN, "change"),
            _verdict(trial),
            *_first(notes, _MOST_NOTES_SHOWN, "warning"),
            [("It applies at once.", "muted")],
        ],
        table_data=_share_table(trial),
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
    return [
        *lines[: most - 1],
        [(f"and {pluralize(len(lines) - most + 1, f'more {noun}')}", "muted")],
    ]


def _verdict(trial: "PolicyTrial") -> Line:
    moved = sum(before != after for before, after in trial.cores.values())
    shares = f"new shares for {pluralize(moved, 'user')}" if moved else "no share changes"
    return joined([f"What if: {shares}.", tally(trial.impacts)], "  ")


def _cores_cell(share: _Share, _: float) -> Line:
    before, after = share.cores
    if before == after:
        return [(f"{before:,}", "muted")]
    return [(f"{before:,} → ", "muted"), (f"{after:,}", "good" if after > before else "warning")]


def _share_table(trial: "PolicyTrial") -> TableData:
    by_user: dict[str, list[Impact]] = {user: [] for user in trial.cores}
    for impact in trial.impacts:
        by_user.setdefault(impact.job.owner, []).append(impact)
    shares = [_Share(user, trial.cores.get(user, (0, 0)), own) for user, own in by_user.items()]
    shares.sort(key=lambda share: (not share.impacts, share.cores[0] == share.cores[1]))
    columns = (
        Column("USER", lambda share, _: share.user, 32),
        Column("CORES, ONCE SETTLED", _cores_cell),
        Column("JOBS", lambda share, _: tally(share.impacts), 100, 10),
    )
    return TableData(columns, [Row(share.user, share) for share in shares])
