"""The columns that the user has chosen, out of those that a table has."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from condor_tui.columns.column import Column


def with_stale_column(columns: Sequence[Column], is_stale: Callable[[Any], bool]) -> list[Column]:
    """Add, in second place, the column that marks the rows of a source that has gone quiet."""
    stale = Column(
        "DATA",
        lambda item, _: [("stale", "bad")] if is_stale(item) else "",
        is_transient=True,
        fields={"is_stale": lambda item, _: is_stale(item)},
    )
    return [columns[0], stale, *columns[1:]]


def _by_title(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """A column with no title, such as a bar, goes with the one before it."""
    groups: dict[str, list[Column]] = {}
    title = ""
    for column in columns:
        title = column.title.upper() or title
        groups.setdefault(title, []).append(column)
    return groups


def optional_titles(columns: Sequence[Column]) -> list[str]:
    return [
        title for title, group in list(_by_title(columns).items())[1:] if not group[0].is_transient
    ]


def unknown_titles(columns: Sequence[Column], titles: Iterable[str]) -> list[str]:
    return [title for title in titles if title.upper() not in _by_title(columns)]


def chosen_columns(columns: Sequence[Column], titles: Sequence[str]) -> Sequence[Column]:
    """The columns with these titles, in that order. The first, which names the row, stays."""
    groups = _by_title(columns)
    wanted = [title for title in map(str.upper, titles) if title in groups]
    if not wanted:
        return columns
    fixed = [title for title in groups if title not in optional_titles(columns)]
    built_in = [title for title in wanted if not groups[title][0].is_user_defined]
    is_in_usual_order = built_in == [title for title in groups if title in built_in]
    return [
        column if is_in_usual_order else replace(column, expendable=0 if title in fixed else place)
        for place, title in enumerate(dict.fromkeys([*fixed, *wanted]))
        for column in groups[title]
    ]
