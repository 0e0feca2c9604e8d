"""An ad: an immutable map from names, in any letter case, to expressions."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Protocol, TypeAlias

from scheduler_core.classad.expr import Expr
from scheduler_core.classad.literals import write_literal
from scheduler_core.classad.strings import quote_name
from scheduler_core.classad.values import UNDEFINED, Scalar, fold

#: The result of an evaluation. A list is a tuple.
Value: TypeAlias = "Scalar | ClassAd | tuple[Value, ...]"
#: What can be stored in an ad. A `str` is a string, never an expression.
Storable: TypeAlias = "Expr | Scalar | ClassAd | Sequence[Storable]"


class Attribute:
    """A name as it was spelled, with its expression. Ads that repeat a line share one."""

    __slots__ = ("expr", "key", "name", "text")

    def __init__(self, key: str, name: str, text: str, expr: Expr | None = None) -> None:
        self.key = key
        self.name = name
        self.text = text
        #: None until it is first read, which most attributes of a dump never are.
        self.expr = expr

    def read(self) -> Expr:
        self.expr = Expr(self.text)
        return self.expr


class Readable(Protocol):
    """What evaluation needs of an ad. The match index stands in, to learn what a clause reads."""

    def lookup(self, key: str, /) -> Expr | None: ...

    def whole(self) -> "ClassAd": ...


Table: TypeAlias = dict[str, Attribute]
_NO_ATTRIBUTES: Table = {}
_STALE_DIFFERENCES = 8
_TABLES_REMEMBERED = 16
_key = lru_cache(maxsize=4096)(fold)


@cache
def _evaluator() -> "Callable[[ClassAd, Expr], Value]":
    from scheduler_core.classad.evaluation import value_in  # which imports this module

    return value_in


def to_text(value: Storable) -> str:
    """New syntax for a value, on one line. This is how text gets safely into an expression."""
    if isinstance(value, Expr):
        return value.text
    if isinstance(value, (str, int, float)):  # before the tests for abstract types, which are slow
        return write_literal(value)
    if isinstance(value, ClassAd):
        entries = (f"{quote_name(name)} = {expr.text}" for name, expr in value.pairs())
        return "[ " + "; ".join(entries) + " ]"
    if isinstance(value, Sequence):
        return "{ " + ", ".join([to_text(item) for item in value]) + " }"
    return write_literal(value)


def to_expr(value: Storable) -> Expr:
    return value if isinstance(value, Expr) else Expr(to_text(value))


def _table(values: Mapping[str, Storable]) -> Table:
    exprs = ((_key(name), name, to_expr(value)) for name, value in values.items())
    return {key: Attribute(key, name, expr.text, expr) for key, name, expr in exprs}


def _texts(attributes: Iterable[Attribute | None]) -> tuple[str | None, ...]:
    return tuple([None if each is None else each.text for each in attributes])


@lru_cache(maxsize=64)
def _answers_for(
    keys: tuple[str, ...],
) -> tuple[frozenset[str], dict[int, tuple[tuple[str | None, ...], Table]]]:
    """For `lookup_all`: the keys as a set, and the answers for recent shared tables."""
    return frozenset(keys), {}


class ClassAd(Mapping[str, Expr]):
    """`ClassAd({"Owner": "alice", "Cpus": 4, "Rank": parse("Memory")})`.

    An ad is a table that other ads may share, overlaid with its own differences, so the jobs of a
    cluster and the versions of one job cost little memory.
    """

    __slots__ = ("_own", "_shared")

    def __init__(self, values: Mapping[str, Storable] | None = None) -> None:
        self._shared: Table = _table(values) if values else _NO_ATTRIBUTES
        self._own: Mapping[str, Attribute | None] = _NO_ATTRIBUTES

    @classmethod
    def _layered(cls, shared: Table, own: Mapping[str, Attribute | None]) -> "ClassAd":
        ad = cls.__new__(cls)
        ad._shared, ad._own = shared, own
        return ad

    def lookup(self, key: str, /) -> Expr | None:
        """As `get`, for a name that is already in lower case."""
        own = self._own
        attribute = own[key] if key in own else self._shared.get(key)
        return None if attribute is None else attribute.expr or attribute.read()

    def lookup_all(self, keys: tuple[str, ...]) -> tuple[str | None, ...]:
        """The text under each lower-case name: a quick key for what depends on only these."""
        own, shared = self._own, self._shared
        wanted, answers = _answers_for(keys)
        if not wanted.isdisjoint(own):
            return _texts([own[key] if key in own else shared.get(key) for key in keys])
        known = answers.get(id(shared))
        if known is None:
            if len(answers) > _TABLES_REMEMBERED:
                answers.clear()
            # Holding the table keeps its id from being used again.
            known = answers[id(shared)] = _texts(map(shared.get, keys)), shared
        return known[0]

    def lower_names(self) -> list[str]:
        return [each.key for each in self._attributes()] if self._own else list(self._shared)

    def whole(self) -> "ClassAd":
        return self

    def value(self, name: str) -> Value:
        """The attribute's value with no TARGET. One that is too costly counts as undefined."""
        expr = self.lookup(_key(name))
        if expr is None:
            return UNDEFINED
        literal = expr.literal
        return _evaluator()(self, expr) if literal is None else literal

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
        return self._layered(self._shared, {**self._own, **_table(values)})

    def without(self, *names: str) -> "ClassAd":
        gone = {_key(name): None for name in names if name in self}
        return self._layered(self._shared, {**self._own, **gone}) if gone else self

    def spelling(self, name: str) -> str:
        """`name` in the letter case that this ad uses."""
        key = _key(name)
        attribute = self._own.get(key) or self._shared.get(key)
        return attribute.name if attribute else name

    def _attributes(self) -> Iterable[Attribute]:
        merged = {**self._shared, **self._own} if self._own else self._shared
        return filter(None, merged.values())

    def pairs(self) -> list[tuple[str, Expr]]:
        """As `items`, but much faster."""
        return [(each.name, each.expr or each.read()) for each in self._attributes()]

    def sources(self) -> list[tuple[str, str, str]]:
        """Each attribute's lower-case name, name and text, in order of name."""
        return sorted([(each.key, each.name, each.text) for each in self._attributes()])

    def __getitem__(self, name: str) -> Expr:
        expr = self.lookup(_key(name))
        if expr is None:
            raise KeyError(name)
        return expr

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.lookup(_key(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return (attribute.name for attribute in self._attributes())

    def __len__(self) -> int:
        return len(list(self._attributes())) if self._own else len(self._shared)

    def __bool__(self) -> bool:
        return any(self._attributes()) if self._own else bool(self._shared)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassAd):
            return NotImplemented
        return self is other or _folded(self) == _folded(other)

    def __repr__(self) -> str:
        return to_text(self)


def texts_across(ads: Iterable[ClassAd], key: str) -> list[str | None]:
    """The text under one lower-case name in each ad, without making an Expr of any."""
    found = [ad._own[key] if key in ad._own else ad._shared.get(key) for ad in ads]
    return [None if each is None else each.text for each in found]


def _folded(ad: ClassAd) -> dict[str, str]:
    return {attribute.key: attribute.text for attribute in ad._attributes()}


class AdSeries:
    """Makes ads that share what they have in common with their predecessors."""

    def __init__(self) -> None:
        self._shared: Table = _NO_ATTRIBUTES

    def make(self, table: Table) -> ClassAd:
        shared = self._shared
        find = shared.get
        own: dict[str, Attribute | None]
        own = {key: attribute for key, attribute in table.items() if find(key) is not attribute}
        own.update(dict.fromkeys(shared.keys() - table.keys()))
        # Starting afresh costs one table, and keeps the following ads' differences small.
        if len(own) * 4 > len(table):
            self._shared = table
            return ClassAd._layered(table, _NO_ATTRIBUTES)
        return ClassAd._layered(shared, own)

    def vary(self, ad: ClassAd, changes: Table) -> ClassAd:
        """`ad` with some attributes changed, for less work than `make`."""
        own = {**ad._own, **changes}
        # What this ad did not change, the next will not either: it belongs in the shared table.
        if len(own) - len(changes) <= _STALE_DIFFERENCES:
            return ClassAd._layered(ad._shared, own)
        merged = {**ad._shared, **own}
        self._shared = {key: found for key, found in merged.items() if found is not None}
        return ClassAd._layered(self._shared, _NO_ATTRIBUTES)
