"""The columns that the user has chosen, out of those that a table has."""

from collections.abc import Sequence
from dataclasses import replace

from condor_tui.views.sheet import Column


def _by_title(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """A column with no title, such as a bar, goes with the one before it."""
    groups: dict[str, list[Column]] = {}
    title = ""
    for column in columns:
        title = column.title.upper() or title
        groups.setdefault(title, []).append(column)
    return groups


def optional_titles(columns: Sequence[Column]) -> list[str]:
    return list(_by_title(columns))[1:]


def unknown_titles(columns: Sequence[Column], titles: Sequence[str]) -> list[str]:
    return [title for title in titles if title.upper() not in _by_title(columns)]


def chosen_columns(columns: Sequence[Column], titles: Sequence[str]) -> Sequence[Column]:
    """The first column names the row, and always stays. When room is short, the last ones go."""
    groups = _by_title(columns)
    wanted = [title for title in map(str.upper, titles) if title in groups]
    if not wanted:
        return columns
    order = dict.fromkeys([next(iter(groups)), *wanted])
    kept = [(place, column) for place, title in enumerate(order) for column in groups[title]]
    return [replace(column, expendable=place) for place, column in kept]
