"""From the text of an attribute, which is called a part, to its cell in a shared table."""

import re
from collections.abc import Callable

from scheduler_core.classad.ad import Attribute
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.shared_table import NO_CELL, Cell, SharedTable
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.classad.syntax.strings import is_plain_name

#: Gives the name in a part, and its value in new syntax; None if it holds nothing. Raises
#: NotAnAttribute, or ValueError if the ad was not cut into parts rightly.
Split = Callable[[str], tuple[str, str] | None]
_WORD = re.compile(r"\w+")


class NotAnAttribute(Exception):
    """A part is not `Name = value`."""


class PartCache(dict[str, Cell]):
    """The cell for each part. Most parts repeat, so only a new one is taken apart and checked."""

    def __init__(self, separator: str, split: Split, *, check: bool) -> None:
        self.separator, self._split_assignment, self._check = separator, split, check
        #: What is wrong with the parts that have not had their warning yet.
        self.problems: dict[str, str] = {}
        #: The bad parts that have had their warning.
        self.reported: set[str] = set()
        #: The lower-case names that have held an expression, or that one has mentioned.
        self.in_expressions: set[str] = set()
        self.start_table()

    def start_table(self) -> None:
        self.table = SharedTable()
        #: The column of each name that needs no quotes.
        self.plain_names: dict[str, int] = {}
        self.clear()

    def __missing__(self, part: str) -> Cell:
        # Nearly all new parts are a familiar name with another number or string.
        head, _, text = part.partition(self.separator)
        index = self.plain_names.get(head)
        cell = self[part] = (index, text) if index and is_simple_literal(text) else self._read(part)
        return cell

    def _read(self, part: str) -> Cell:
        try:
            assignment = self._split_assignment(part)
        except NotAnAttribute:
            self._note(part, "expected Name = value; this is ignored")
            return NO_CELL
        if assignment is None:
            return NO_CELL
        name, text = assignment
        if self._check and not is_simple_literal(text):
            self.in_expressions.update(_WORD.findall(f"{name} {text}".lower()))
            if error := Expr(text).problem:
                self._note(part, f"{name} does not parse, so its value is error: {error.problem}")
        index = self.table.index_of(name)
        if name not in self.plain_names and is_plain_name(name):
            self.plain_names[name] = index
        return index, text

    def _note(self, part: str, problem: str) -> None:
        if part not in self.reported:
            self.problems[part] = problem

    def valid_attribute_in(self, part: str) -> Attribute | None:
        try:
            index, text = self[part]
        except (ValueError, BudgetExceeded):
            return None
        if text is None or part in self.problems:
            return None
        self.pop(part)  # The layout cache keeps what it needs.
        column = self.table.columns[index]
        return Attribute(column.key, column.name, text)
