"""A table as CSV or JSON: the rows that pass its filter, in its order, folded or not."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from condor_tui.views.chosen_columns import STALE, Datum, ExactColumn
from condor_tui.views.computed import subject_of
from condor_tui.views.sheet import Column, Row, Sheet
from condor_tui.views.styled import plain
from scheduler_core.classad import to_text
from scheduler_core.pacing import checked

_WITH_SIGNS = ("STATUS", "STATE", "EXIT")
_NUMBER = re.compile(r"-?\d[\d,]{0,24}(\.\d+)?", re.ASCII)
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")


def datum(column: Column, item: object, now: float) -> Datum:
    """A cell without its decoration."""
    if isinstance(column, ExactColumn):
        return column.exact(item)
    text = plain(column.cell(item, now))
    if column.title in _WITH_SIGNS and subject_of(item) is not None:
        return re.sub(r"^\W ", "", text)
    if column.is_numeric and (number := _NUMBER.fullmatch(text)):
        return (float if number[1] else int)(text.replace(",", ""))
    # A spreadsheet would take 4/8 for a date.
    return (text.replace("/", " of ") if column.is_numeric else text) or None


def cell_texts(sheet: Sheet, item: object, now: float) -> list[tuple[str, str]]:
    """The title and the text of each cell of a row that has any."""
    data = ((column.title, datum(column, item, now)) for column in sheet.columns if column.title)
    return [(title, _text(value)) for title, value in data if value is not None]


def _text(value: Datum) -> str:
    return to_text(value) if isinstance(value, bool) else str(value)


def _things(rows: Sequence[Row[Any]], group: object = None) -> Iterator[tuple[Any, Any]]:
    """Each item with its group's. A group is no line of its own, or totals would count twice."""
    for row in rows:
        is_group = bool(row.children) and subject_of(row.item) is None
        if not is_group:
            yield row.item, group
        yield from _things(row.children, row.item if is_group else group)


def _table(sheet: Sheet, now: float) -> dict[str, list[Datum]]:
    things = list(_things(sheet.roots))
    groups = {id(group): group for _, group in things if group is not None}

    def of_groups(column: Column) -> list[Datum]:
        data = {key: datum(column, group, now) for key, group in groups.items()}
        return [data.get(id(group)) for _, group in things]

    table: dict[str, list[Datum]] = {}
    for column in sheet.columns:
        if column.title:
            own = [datum(column, item, now) for item, _ in checked(things, 500)]
            is_groups_own = not isinstance(column, ExactColumn) and set(own) == {None}
            table[column.title] = of_groups(column) if is_groups_own else own
    if not any(table.get(STALE, ())):
        table.pop(STALE, None)
    ids: list[Datum] = [str(subject_of(item) or "") or None for item, _ in things]
    if any(ids) and ids not in table.values():
        table = {"ID": ids} | table
    if groups:
        table.setdefault("GROUP", of_groups(sheet.columns[0]))
    return table


def _for_spreadsheets(value: Datum) -> Datum:
    if isinstance(value, bool):
        return _text(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _as_csv(table: dict[str, list[Datum]]) -> str:
    text = io.StringIO()
    rows = [tuple(table), *zip(*table.values(), strict=True)]
    csv.writer(text).writerows(map(_for_spreadsheets, row) for row in rows)
    return text.getvalue()


def _as_json(table: dict[str, list[Datum]]) -> str:
    rows = (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


_FORMATS = {".csv": _as_csv, ".json": _as_json}


def read_path(text: str) -> Path:
    path = Path(os.path.expanduser(text.strip())).absolute()
    if path.suffix.lower() not in _FORMATS:
        raise ValueError("end the name with .csv or .json")
    return path


def export(sheet: Sheet, now: float, path: Path) -> int:
    """How many rows were written. It never replaces a file. Raises ValueError."""
    table = _table(sheet, now)
    data = _FORMATS[path.suffix.lower()](table).encode(errors="backslashreplace")
    try:
        file = path.open("xb")
    except FileExistsError:
        raise ValueError(f"{path} exists already; choose another name") from None
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    try:
        with file:
            file.write(data)
    except OSError as error:
        path.unlink(missing_ok=True)
        raise ValueError(f"{path}: {error.strerror}") from None
    return len(next(iter(table.values())))
