"""What ads are made of: tables that many share, and a row of texts for what differs among them."""

from typing import TypeAlias

from scheduler_core.classad.expr import Expr

Row: TypeAlias = tuple[str, ...]


class Attribute:
    """A name as it was spelled, with its expression. Ads that repeat a line share one."""

    __slots__ = ("expr", "key", "name", "text")

    def __init__(self, key: str, name: str, text: str, expr: Expr | None = None) -> None:
        self.key = key
        self.name = name
        self.text = text
        #: None until it is first read, which most attributes of a dump never are.
        self.expr = expr

    def read(self, _row: Row = ()) -> Expr:
        self.expr = Expr(self.text)
        return self.expr


class RowAttribute:
    """An attribute whose text is not in the table, but at `index` in each ad's own row."""

    __slots__ = ("_exprs", "expr", "index", "key", "name", "text")

    def __init__(self, key: str, name: str, index: int) -> None:
        self.key = key
        self.name = name
        self.index = index
        self.text = self.expr = None
        self._exprs: dict[str, Expr] = {}

    def read(self, row: Row) -> Expr:
        text = row[self.index]
        expr = self._exprs.get(text)
        if expr is None:
            expr = self._exprs[text] = Expr(text)
        return expr


Table: TypeAlias = dict[str, Attribute | RowAttribute]
