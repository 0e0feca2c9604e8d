"""A table as CSV or JSON: the rows that pass its filter, in its order, folded or not."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

from condor_tui.columns.column import Column
from condor_tui.common.safe_text import escape_controls, escaped_json
from condor_tui.tui.data.table.chosen_columns import STALE
from condor_tui.tui.data.table.export_fields import Exact, ExportLayout, Field, Fields
from condor_tui.tui.data.table.expression_columns import ComputedColumn
from condor_tui.tui.data.table.table_data import TableData
from scheduler_core.classad import to_text
from scheduler_core.support.cancel import cancellable

#: Each field's values, by its name.
_Table: TypeAlias = dict[str, list[Exact]]
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_TAB_OR_LINE_END = re.compile(r"(\t|\r?\n)")


def _fields_of(column: Column, layout: ExportLayout) -> Fields:
    """The user's titles are in capitals, so no built-in name can ever be one of them."""
    if isinstance(column, ComputedColumn):
        return {column.title: lambda item, _: column.exact(item)}
    if column.title == STALE:
        return {"is_stale": lambda item, now: bool(column.cell(item, now))}
    return layout.by_title[column.title] if column.title else {}


def _table(table_data: TableData, layout: ExportLayout, now: float) -> _Table:
    items, fields = list(layout.items(table_data.roots)), dict(layout.naming)
    for column in table_data.columns[1:]:
        fields |= _fields_of(column, layout)

    def values(field: Field) -> list[Exact]:
        return [field(item, now) for item in cancellable(items, 500)]

    return {name: values(field) for name, field in fields.items()}


def _lines(table: _Table) -> Iterator[tuple[Exact, ...]]:
    return zip(*table.values(), strict=True)


def _for_spreadsheets(value: Exact) -> Exact:
    if isinstance(value, bool):
        return to_text(value)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if not isinstance(value, str):
        return value
    parts = _TAB_OR_LINE_END.split(value)
    parts[::2] = map(escape_controls, parts[::2])
    return "'" * bool(_FORMULA.match(value)) + "".join(parts)


def _as_csv(table: _Table) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_for_spreadsheets, row) for row in [table, *_lines(table)])
    return text.getvalue()


def _as_json(table: _Table) -> str:
    encoder = json.JSONEncoder(ensure_ascii=False, default=lambda moment: int(moment.timestamp()))
    rows = (encoder.encode(dict(zip(table, row, strict=True))) for row in _lines(table))
    return "[\n" + ",\n".join(map(escaped_json, rows)) + "\n]\n"


_FORMATS = {".csv": _as_csv, ".json": _as_json}


def read_path(text: str) -> Path:
    path = Path(os.path.expanduser(text.strip())).absolute()
    if path.suffix.lower() not in _FORMATS:
        raise ValueError("end the name with .csv or .json")
    return path


def export(table_data: TableData, layout: ExportLayout, now: float, path: Path) -> int:
    """How many rows were written. It never replaces a file. Raises ValueError."""
    table = _table(table_data, layout, now)
    data = _FORMATS[path.suffix.lower()](table).encode()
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
