"""The columns that the user has chosen, out of those that a table has."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from condor_tui.views.sheet import Column

#: It is empty, and takes no room, until it marks a row as stale.
STALE = "DATA"


def _by_title(columns: Sequence[Column]) -> dict[str, list[Column]]:
    """A column with no title, such as a bar, goes with the one before it."""
    groups: dict[str, list[Column]] = {}
    title = ""
    for column in columns:
        title = column.title.upper() or title
        groups.setdefault(title, []).append(column)
    return groups


def optional_titles(columns: Sequence[Column]) -> list[str]:
    return [title for title in list(_by_title(columns))[1:] if title != STALE]


def unknown_titles(columns: Sequence[Column], titles: Iterable[str]) -> list[str]:
    return [title for title in titles if title.upper() not in _by_title(columns)]


def chosen_columns(columns: Sequence[Column], titles: Sequence[str]) -> Sequence[Column]:
    """The first column names the row, and always stays. When room is short, the last ones go."""
    groups = _by_title(columns)
    wanted = [title for title in map(str.upper, titles) if title in groups]
    if not wanted:
        return columns
    fixed = [title for title in groups if title not in optional_titles(columns)]
    return [
        replace(column, expendable=0 if title in fixed else place)
        for place, title in enumerate(dict.fromkeys([*fixed, *wanted]))
        for column in groups[title]
    ]
