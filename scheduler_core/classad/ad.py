"""An ad: an immutable map from names, in any letter case, to expressions."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse
from typing import Protocol, TypeAlias

from scheduler_core.classad.expr import Expr
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.stack import may_recurse
from scheduler_core.classad.syntax.literals import write_literal
from scheduler_core.classad.syntax.strings import quote_name
from scheduler_core.classad.values import UNDEFINED, Scalar, fold
from scheduler_core.support.caching import bounded_cache

#: The result of an evaluation. A list is a tuple.
Value: TypeAlias = "Scalar | ClassAd | tuple[Value, ...]"
#: What can be stored in an ad. A `str` is a string, never an expression.
Storable: TypeAlias = "Expr | Scalar | ClassAd | Sequence[Storable]"
#: An ad's own texts, with None where it lacks a name that its table has.
Row: TypeAlias = tuple[str | None, ...] | dict[int, str | None]
#: Stands for names that cannot be known before an expression runs, or for all of an ad's names.
ANYTHING = "*"


class NotFetched(Exception):
    """A projected ad was asked for an attribute that its query left out, and that it may have."""

    def __init__(self, key: str, ad: "ClassAd") -> None:
        super().__init__(f"{'the whole ad' if key == ANYTHING else key} was not fetched")
        self.key, self.ad = key, ad


@dataclass(slots=True, eq=False)
class Attribute:
    """A name as it was spelled, with its expression. Ads that repeat a line share one."""

    key: str
    name: str
    text: str
    #: Made when the attribute is first read, which most attributes of a dump never are.
    expr: Expr | None = None

    def read(self, _row: Row = ()) -> Expr:
        self.expr = Expr(self.text)
        return self.expr

    def is_in(self, _row: Row) -> bool:
        return True


class RowAttribute:
    """An attribute whose text is not in the table, but at `index` in each ad's own row."""

    __slots__ = ("_exprs", "expr", "index", "key", "name", "text")

    def __init__(self, key: str, name: str, index: int) -> None:
        self.key = key
        self.name = name
        self.index = index
        self.text = self.expr = None
        self._exprs: dict[str | None, Expr] = {}

    def read(self, row: Row) -> Expr | None:
        text = row[self.index]
        expr = self._exprs.get(text)
        if expr is None and text is not None:
            expr = self._exprs[text] = Expr(text)
        return expr

    def is_in(self, row: Row) -> bool:
        return row[self.index] is not None


Table: TypeAlias = dict[str, Attribute | RowAttribute]


class Readable(Protocol):
    """What evaluation needs of an ad. The matcher passes a proxy, to learn what is read."""

    def lookup(self, key: str, /) -> Expr | None: ...

    def whole(self) -> "ClassAd": ...


_Texts: TypeAlias = tuple[str | None, ...]
_Differences: TypeAlias = Mapping[str, Attribute | RowAttribute | None]
_NO_ATTRIBUTES: Table = {}
_TABLES_REMEMBERED = 16
_key = bounded_cache(4096)(fold)


@cache
def _evaluator() -> "Callable[[Expr, ClassAd], Value]":
    from scheduler_core.classad.evaluation.evaluate import evaluate  # which imports this module

    return evaluate


def to_text(value: Storable) -> str:
    """New syntax for a value, on one line. This is how text gets safely into an expression."""
    if isinstance(value, Expr):
        return value.text
    if isinstance(value, (str, int, float)):  # before the tests for abstract types, which are slow
        return write_literal(value)
    if isinstance(value, ClassAd):
        entries = (f"{quote_name(name)} = {expr.text}" for name, expr in value.pairs())
        return "[ " + "; ".join(entries) + " ]"
    return _list_text(value) if isinstance(value, Sequence) else write_literal(value)


@may_recurse
def _list_text(items: Sequence[Storable]) -> str:
    return "{ " + ", ".join([to_text(item) for item in items]) + " }"


def to_expr(value: Storable) -> Expr:
    if type(value) is int:
        return Expr(str(value))
    return value if isinstance(value, Expr) else Expr(to_text(value))


def _table(values: Mapping[str, Storable]) -> Table:
    exprs = ((_key(name), name, to_expr(value)) for name, value in values.items())
    return {key: Attribute(key, name, expr.text, expr) for key, name, expr in exprs}


@bounded_cache(64)
def _answers_for(
    keys: tuple[str, ...],
) -> tuple[frozenset[str], dict[int, tuple[_Texts, list[tuple[int, int]], Table]]]:
    """The cache of `lookup_all`: the keys as a set, and each recent table's texts and cells."""
    return frozenset(keys), {}


class ClassAd(Mapping[str, Expr]):
    """`ClassAd({"Owner": "alice", "Cpus": 4, "Rank": parse("Memory")})`.

    An ad is a table that other ads may share, filled in from its own row and overlaid with its own
    differences, so the jobs of a cluster and the versions of one job cost little memory.
    """

    __slots__ = ("_fetched", "_own", "_row", "_shared")

    def __init__(self, values: Mapping[str, Storable] | None = None) -> None:
        self._shared: Table = _table(values) if values else _NO_ATTRIBUTES
        self._row: Row = ()
        self._own: _Differences = _NO_ATTRIBUTES
        self._fetched: frozenset[str] | None = None

    def projected(self, keys: frozenset[str] | None) -> "ClassAd":
        """This ad as the answer to a query for `keys`: to read any other name raises NotFetched.

        With None, it is taken for whole.
        """
        return layered(self._shared, self._row, self._own, keys)

    @property
    def fetched(self) -> frozenset[str] | None:
        """The keys of the query that gave it; None for a whole ad."""
        return self._fetched

    def has_fetched(self, key: str) -> bool:
        """Whether it is known what stands under a lower-case name, or under ANYTHING."""
        return self._fetched is None or key in self._fetched or key in self._own

    def _require(self, key: str) -> None:
        if not self.has_fetched(key):
            raise NotFetched(key, self)

    def lookup(self, key: str, /) -> Expr | None:
        """The expression under a name that is already in lower case."""
        own = self._own
        attribute = own[key] if key in own else self._shared.get(key)
        if attribute is not None and (expr := attribute.expr or attribute.read(self._row)):
            return expr
        if self._fetched is not None and key not in self._fetched:
            self._require(key)
        return None

    def lookup_all(self, keys: tuple[str, ...]) -> _Texts:
        """The text under each lower-case name: a quick key for what depends on only these."""
        own, shared = self._own, self._shared
        wanted, answers = _answers_for(keys)
        if self._fetched or (own and not wanted.isdisjoint(own)):
            return self.texts(keys)
        known = answers.get(id(shared))
        if known is None:
            if len(answers) > _TABLES_REMEMBERED:
                answers.clear()
            found = enumerate(map(shared.get, keys))
            cells = [(at, each.index) for at, each in found if type(each) is RowAttribute]
            # Holding the table keeps its id from being used again.
            known = answers[id(shared)] = self.texts(keys), cells, shared
        if not known[1]:
            return known[0]
        texts = list(known[0])
        for at, index in known[1]:
            texts[at] = self._row[index]
        return tuple(texts)

    def texts(self, keys: Collection[str]) -> _Texts:
        """The same result as `lookup_all`, quicker for a few keys or keys that often change."""
        own, find, row = self._own, self._shared.get, self._row
        if self._fetched is not None:
            for key in filterfalse(self._fetched.__contains__, keys):
                self._require(key)
        return tuple([
            None if (each := own[key] if key in own else find(key)) is None
            else row[each.index] if each.text is None else each.text
            for key in keys
        ])  # fmt: skip

    def lower_names(self) -> list[str]:
        self._require(ANYTHING)
        if self._own or self._row:
            return [each.key for each, _ in self._entries()]
        return list(self._shared)

    def whole(self) -> "ClassAd":
        return self

    def value(self, name: str) -> Value:
        """The attribute's value with no TARGET. One that is too costly counts as undefined."""
        expr = self.lookup(_key(name))
        if expr is None:
            return UNDEFINED
        try:
            return _evaluator()(expr, self) if expr.literal is None else expr.literal
        except BudgetExceeded:
            return UNDEFINED

    def string(self, name: str, default: str = "") -> str:
        value = self.value(name)
        return value if isinstance(value, str) else default

    def number(self, name: str) -> float | None:
        """The attribute's value, if that is a finite number."""
        value = self.value(name)
        if type(value) is int or (type(value) is float and math.isfinite(value)):
            return value
        return None

    def integer(self, name: str, default: int = 0) -> int:
        value = self.value(name)
        if type(value) is int:
            return value
        return int(value) if type(value) is float and math.isfinite(value) else default

    def flag(self, name: str) -> bool:
        """Whether the attribute is true or a number other than zero."""
        value = self.value(name)
        return isinstance(value, (int, float)) and value != 0

    def updated(self, values: Mapping[str, Storable]) -> "ClassAd":
        """A copy with these attributes set. It shares the rest with this ad."""
        return layered(self._shared, self._row, {**self._own, **_table(values)}, self._fetched)

    def overlaid(self, other: "ClassAd") -> "ClassAd":
        """A copy with the attributes of `other` set: cheaper than `updated` for many ads."""
        if other._row or other._own:
            return self.updated(dict(other.pairs()))
        return layered(self._shared, self._row, {**self._own, **other._shared}, self._fetched)

    def without(self, *names: str) -> "ClassAd":
        gone = {_key(name): None for name in names if name in self}
        own = {**self._own, **gone}
        return layered(self._shared, self._row, own, self._fetched) if gone else self

    def spelling(self, name: str) -> str:
        """`name` in the letter case that this ad uses."""
        key = _key(name)
        attribute = self._own.get(key) or self._shared.get(key)
        return attribute.name if attribute and attribute.is_in(self._row) else name

    def _attributes(self) -> Iterable[Attribute | RowAttribute]:
        """What the table and the differences hold. The row may lack some of it."""
        merged = {**self._shared, **self._own} if self._own else self._shared
        return filter(None, merged.values())

    def _entries(self) -> list[tuple[Attribute | RowAttribute, str]]:
        """Each attribute that is at hand, with its text."""
        row = self._row
        return [
            (each, text)
            for each in self._attributes()
            if (text := row[each.index] if each.text is None else each.text) is not None
        ]

    def pairs(self) -> list[tuple[str, Expr]]:
        """The names with their expressions, much faster than `items`."""
        self._require(ANYTHING)
        row, attributes = self._row, self._attributes()
        return [(each.name, expr) for each in attributes if (expr := each.expr or each.read(row))]

    def sources(self) -> list[tuple[str, str, str]]:
        """The lower-case name, name and text of each attribute, in order of name."""
        self._require(ANYTHING)
        return sorted([(each.key, each.name, text) for each, text in self._entries()])

    def __getitem__(self, name: str) -> Expr:
        expr = self.lookup(_key(name))
        if expr is None:
            raise KeyError(name)
        return expr

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        key = _key(name)
        if self._fetched is not None and key not in self._fetched:
            self._require(key)
        each = self._own[key] if key in self._own else self._shared.get(key)
        return each is not None and each.is_in(self._row)

    def __iter__(self) -> Iterator[str]:
        self._require(ANYTHING)
        return (each.name for each, _ in self._entries())

    def __len__(self) -> int:
        self._require(ANYTHING)
        return len(self._entries()) if self._own or self._row else len(self._shared)

    def __bool__(self) -> bool:
        if not (self._own or self._row):
            return bool(self._shared)
        row = self._row
        return any(each.is_in(row) for each in self._attributes())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassAd):
            return NotImplemented
        return self is other or (
            self._fetched == other._fetched and _folded(self) == _folded(other)
        )

    def __repr__(self) -> str:
        return to_text(self.projected(None))


NO_AD = ClassAd()


def layered(
    shared: Table,
    row: Row = (),
    own: _Differences = _NO_ATTRIBUTES,
    fetched: frozenset[str] | None = None,
) -> ClassAd:
    ad = ClassAd.__new__(ClassAd)
    ad._shared, ad._row, ad._own, ad._fetched = shared, row, own, fetched
    return ad


def _folded(ad: ClassAd) -> dict[str, str]:
    return {each.key: text for each, text in ad._entries()}
