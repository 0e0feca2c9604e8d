"""One table of names for the ads of a text, whichever of the names each has, and in any order.

Each name is a column, and each ad is a row of texts, with None for the names that it lacks.
"""

from scheduler_core.classad.ad import ClassAd, Row, RowAttribute, Table, layered
from scheduler_core.classad.values import fold

#: The index of a column, and the text that an ad has there.
Cell = tuple[int, str | None]
#: Stands for a part that holds no attribute.
NO_CELL: Cell = (0, None)
_SPARE_COLUMNS = 8


class SharedTable:
    def __init__(self) -> None:
        self.columns = [RowAttribute("", "", 0)]
        self._by_name: dict[str, int] = {}
        self._table: Table = {}
        #: Columns that differ from an earlier one only in letter case.
        self._respelled: list[RowAttribute] = []
        self._spellings: dict[tuple[RowAttribute, ...], Table] = {}
        self._width = 1
        self._ads = self._cells = 0

    def index_of(self, name: str) -> int:
        if index := self._by_name.get(name):
            return index
        index = self._by_name[name] = len(self.columns)
        if index == self._width:
            # The rows so far are too short for this column, so their table must not get it.
            self._table = dict(self._table)
            self._width += _SPARE_COLUMNS + index // 16
        self.columns.append(column := RowAttribute(fold(name), name, index))
        if self._table.setdefault(column.key, column) is not column:
            self._respelled.append(column)
        return index

    @property
    def is_sparse(self) -> bool:
        """Whether most of a row is empty, so that a new table would save memory."""
        return (self._width - 4 * _SPARE_COLUMNS) * self._ads > 3 * self._cells

    def ad_of(self, cells: list[Cell]) -> tuple[ClassAd, int]:
        """The ad, and the number of its names. Of a name that comes twice, the last cell counts."""
        row: list[str | None] = [None] * self._width
        for index, text in cells:
            row[index] = text
        self._ads += 1
        self._cells += len(cells)
        texts, size = tuple(row), len([*filter(None, row)])
        if size == len(cells) and (ad := self.ad_with(texts)) is not None:
            return ad, size
        table: Table = {self.columns[at].key: self.columns[at] for at, _ in cells if at}
        return layered(table, texts), len(table)

    def ad_with(self, row: Row) -> ClassAd | None:
        """None if the row has one name in two spellings."""
        respelled = tuple([column for column in self._respelled if row[column.index] is not None])
        if not respelled:
            return layered(self._table, row)
        own = self._spellings.setdefault(respelled, {column.key: column for column in respelled})
        if len(own) < len(respelled) or any(self._table[key].is_in(row) for key in own):
            return None
        return layered(self._table, row, own)

    @property
    def respelled_keys(self) -> set[str]:
        return {column.key for column in self._respelled}
