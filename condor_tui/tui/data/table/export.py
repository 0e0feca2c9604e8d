"""Taking data out of a table: a cell for the clipboard, or every row as CSV or JSON."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias

from condor_tui.columns.column import Column, ExactValue, TimeField
from condor_tui.common.safe_text import escape_controls, escaped_json
from condor_tui.common.styled_text import plain
from condor_tui.tui.data.table.table_data import Row, TableData
from condor_tui.tui.data.table.user_columns import subject_of
from scheduler_core.classad import to_text
from scheduler_core.model.units import LAST_DATE
from scheduler_core.support.cancel import cancellable

_Exported: TypeAlias = ExactValue | datetime
#: The values of each field, by the field's name.
_Table: TypeAlias = dict[str, list[_Exported]]
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_TAB_OR_LINE_END = re.compile(r"(\t|\r?\n)")


def copied_text(column: Column, item: object, now: float) -> str:
    if column.exact:
        value = column.exact(item)
        return "" if value is None else value if isinstance(value, str) else to_text(value)
    text = plain(column.cell(item, now))
    # A group's signs stay, since they tell its counts apart.
    return re.sub(r"^\W ", "", text) if column.has_sign and subject_of(item) is not None else text


def items_of(kind: type) -> Callable[[Sequence[Row[Any]]], Iterator[Any]]:
    """Pick the items of one type, at any depth, for `TableData.exported`."""

    def items(rows: Sequence[Row[Any]]) -> Iterator[Any]:
        for row in rows:
            if isinstance(row.item, kind):
                yield row.item
            if row.children:
                yield from items(row.children)

    return items


def _as_datetime(seconds: _Exported) -> datetime | None:
    if isinstance(seconds, int | float) and 0 < seconds < LAST_DATE:
        return datetime.fromtimestamp(int(seconds)).astimezone()
    return None


def _table(table_data: TableData, now: float) -> _Table:
    roots, exported = table_data.roots, table_data.exported
    items = list(exported(roots)) if exported else [row.item for row in roots]
    table: _Table = {}
    for column in table_data.columns:
        for name, field in (column.fields or {}).items():
            values = (field(item, now) for item in cancellable(items, 500))
            is_time = isinstance(field, TimeField)
            table[name] = list(map(_as_datetime, values) if is_time else values)
    return table


def _lines(table: _Table) -> Iterator[tuple[_Exported, ...]]:
    return zip(*table.values(), strict=True)


def _for_spreadsheets(value: _Exported) -> _Exported:
    if isinstance(value, bool):
        return to_text(value)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if not isinstance(value, str):
        return value
    parts = _TAB_OR_LINE_END.split(value)
    parts[::2] = map(escape_controls, parts[::2])
    return "'" * bool(_FORMULA.match(value)) + "".join(parts)


def as_csv(table: _Table) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_for_spreadsheets, row) for row in [table, *_lines(table)])
    return text.getvalue()


def _as_json(table: _Table) -> str:
    encoder = json.JSONEncoder(ensure_ascii=False, default=lambda moment: int(moment.timestamp()))
    rows = (encoder.encode(dict(zip(table, row, strict=True))) for row in _lines(table))
    return "[\n" + ",\n".join(map(escaped_json, rows)) + "\n]\n"


_FORMATS = {".csv": as_csv, ".json": _as_json}


def read_path(text: str) -> Path:
    path = Path(os.path.expanduser(text.strip())).absolute()
    if path.suffix.lower() not in _FORMATS:
        raise ValueError("end the name with .csv or .json")
    return path


def export(table_data: TableData, now: float, path: Path) -> int:
    """Write the rows, folded or not, to a new file, and count them. Raises ValueError."""
    table = _table(table_data, now)
    data = _FORMATS[path.suffix.lower()](table).encode()
    file = None
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise ValueError(f"{path} exists already; choose another name") from None
    except OSError as error:
        if file:  # Leave no half-written file behind.
            path.unlink(missing_ok=True)
        raise ValueError(f"{path}: {error.strerror}") from None
    return len(next(iter(table.values())))
