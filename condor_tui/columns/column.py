"""What a column is. One definition serves the command line, the console and export."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from condor_tui.common.styled_text import Line

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Item = TypeVar("Item", default=Any)
else:
    from typing import TypeVar

    Item = TypeVar("Item")

ExactValue: TypeAlias = str | int | float | bool | None
#: Cells and fields are given a row's item and the pool's time.
Cell: TypeAlias = Callable[[Item, float], Line]
Field: TypeAlias = Callable[[Item, float], ExactValue]


@dataclass(frozen=True)
class Column(Generic[Item]):
    title: str
    #: The cell is not yet safe for a terminal. The command line drops its styles.
    cell: Cell[Item]
    #: In the console, the column is as wide as its cells, up to this width.
    widest: int = 24
    #: If set, the column takes the room that is left over, and can be squeezed to this width.
    narrowest: int | None = None
    _: KW_ONLY
    #: The command line's cell, where its words differ from the console's.
    cli_cell: Cell[Item] | None = None
    is_numeric: bool = False
    #: When room is short, the columns with the highest number go first; 0 never goes.
    expendable: int = 0
    sort_key: Callable[[Item], Any] | None = None
    #: The exported values, by name. Scripts read these names, so they never change.
    fields: Mapping[str, Field[Item]] | None = None
    #: The value to copy, if the cell is rounded or cut short.
    exact: Callable[[Item], ExactValue] | None = None
    #: Whether the cell may open with a sign such as ●, which a copy leaves out.
    has_sign: bool = False
    #: A transient column cannot be hidden, and takes room only while a cell has text.
    is_transient: bool = False
    is_user_defined: bool = False
    #: If not, the console shows the column only once the user has chosen it.
    is_usual: bool = True


@dataclass(frozen=True)
class TimeField:
    """A field in seconds since 1970, which CSV shows as a date."""

    read: Field

    def __call__(self, item: object, now: float) -> ExactValue:
        return self.read(item, now)


def by_kind(cells: Mapping[type, Cell | None]) -> Cell:
    """A cell for a table whose items are of several types. Other types get a blank."""
    return lambda item, now: cell(item, now) if (cell := cells.get(type(item))) else ""


def member(path: str) -> Callable[[Any, float], Any]:
    """A cell or field that reads a dotted path, such as "job.owner"."""
    read = attrgetter(path)
    return lambda item, _: read(item)


def members(*paths: str) -> dict[str, Field]:
    """A field for each dotted path, named after the path's last part."""
    return {path.rpartition(".")[2]: member(path) for path in paths}


def member_column(title: str, path: str, **settings: Any) -> Column:
    """A column that shows, sorts by and exports one dotted path, except where `settings` differ."""
    usual = Column(title, member(path), sort_key=attrgetter(path), fields=members(path))
    return replace(usual, **settings)


def job_id_column(title: str, path: str) -> Column:
    """The id is exported whole and in parts, since a spreadsheet reads 1.10 as 1.1."""
    read = attrgetter(path)

    def text(item: object, _: float) -> str:
        return str(read(item))

    fields = {"job": text, **members(f"{path}.cluster", f"{path}.proc")}
    return Column(title, text, widest=48, sort_key=read, fields=fields)


def ad_string(attribute: str) -> Callable[[Any, float], str]:
    return lambda item, _: item.ad.string(attribute)


def ad_number(attribute: str) -> Field:
    return lambda item, _: item.ad.number(attribute)


def with_stale_column(columns: Sequence[Column], is_stale: Callable[[Any], bool]) -> list[Column]:
    """Add, in second place, the column that marks the rows of a source that has gone quiet."""
    stale = Column(
        "DATA",
        lambda item, _: [("stale", "bad")] if is_stale(item) else "",
        is_transient=True,
        fields={"is_stale": lambda item, _: is_stale(item)},
    )
    return [columns[0], stale, *columns[1:]]


def field_rows(
    columns: Iterable[Column[Item]], names: Sequence[str], items: Iterable[Item], now: float
) -> list[dict[str, ExactValue]]:
    """The named fields of each item, for a command's JSON."""
    fields = {name: field for column in columns for name, field in (column.fields or {}).items()}
    return [{name: fields[name](item, now) for name in names} for item in items]
