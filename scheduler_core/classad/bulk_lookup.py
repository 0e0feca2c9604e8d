"""Reading one attribute of many ads, several times as fast as asking each ad."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import repeat, starmap

from scheduler_core.classad.ad import (
    ANYTHING,
    ClassAd,
    RowAttribute,
    Storable,
    Table,
    Value,
    layered,
)
from scheduler_core.classad.syntax.literals import read_literal
from scheduler_core.classad.values import UNDEFINED, fold
from scheduler_core.support.cancel import yielding

_ADS_BETWEEN_PAUSES = 2_000
#: The keys to take from each of two ads, the table of the ad that they make, and all its keys.
_Layout = tuple[tuple[str, ...], tuple[str, ...], Table, frozenset[str]]


def texts_across(ads: Iterable[ClassAd], key: str) -> list[str | None]:
    """The text under one lower-case name in each ad, without making an Expr of any."""
    return [
        text
        if (each := ad._own[key] if key in ad._own else ad._shared.get(key)) is not None
        and (text := ad._row[each.index] if each.text is None else each.text) is not None
        else (None if ad._fetched is None or key in ad._fetched else ad.texts((key,))[0])
        for ad in yielding(ads, _ADS_BETWEEN_PAUSES)
    ]


def values_across(ads: Sequence[ClassAd], name: str) -> list[Value]:
    """`ad.value(name)` for each ad."""
    texts = texts_across(ads, fold(name))
    distinct = yielding(dict.fromkeys(texts), _ADS_BETWEEN_PAUSES)
    literals = {text: UNDEFINED if text is None else read_literal(text) for text in distinct}
    return [
        ad.value(name) if value is None else value
        for ad, value in zip(ads, map(literals.get, texts), strict=True)
    ]


def integers_across(ads: Sequence[ClassAd], name: str) -> list[int]:
    values = zip(ads, values_across(ads, name), strict=True)
    return [
        value if type(value) is int else 0 if value is UNDEFINED else ad.integer(name)
        for ad, value in values
    ]


def strings_across(ads: Sequence[ClassAd], name: str) -> list[str]:
    return [value if type(value) is str else "" for value in values_across(ads, name)]


def by_projection(ads: Iterable[ClassAd]) -> dict[frozenset[str], list[int]]:
    """The places of the ads that are projected, by the names that were fetched of them."""
    places: dict[frozenset[str], list[int]] = {}
    for place, ad in enumerate(ads):
        if ad._fetched is not None:
            places.setdefault(ad._fetched, []).append(place)
    return places


def widened_ads(
    pairs: Iterable[tuple[ClassAd, ClassAd]], spelling: Callable[[str], str]
) -> list[ClassAd]:
    """For each pair, one ad with what two queries fetched of it. The ads are rows of one table."""

    @cache
    def layout(one: frozenset[str], two: frozenset[str]) -> _Layout:
        first, second = tuple(sorted(one)), tuple(sorted(two - one))
        places = enumerate(first + second)
        return first, second, {k: RowAttribute(k, spelling(k), at) for at, k in places}, one | two

    def widened(ad: ClassAd, more: ClassAd) -> ClassAd:
        if more._fetched is None or ad._fetched is None:
            return more if more._fetched is None else ad
        first, second, table, keys = layout(ad._fetched, more._fetched)
        return layered(table, ad.texts(first) + more.texts(second), fetched=keys)

    return list(starmap(widened, pairs))


def ads_of_columns(
    shared: Mapping[str, Storable], columns: Mapping[str, Sequence[str | None]], count: int
) -> list[ClassAd]:
    """So many ads, as rows of one table. Each has what is `shared`, and its text of each column."""
    own = (RowAttribute(fold(name), name, at) for at, name in enumerate(columns))
    table = ClassAd(shared)._shared | {each.key: each for each in own}
    rows = zip(*columns.values(), strict=True) if columns else repeat((), count)
    return [layered(table, row) for row in yielding(rows, _ADS_BETWEEN_PAUSES)]


def names_across(ads: Iterable[ClassAd]) -> set[str]:
    """Every name that some ad has, in each of its spellings."""
    by_table: dict[int, list[ClassAd]] = {}
    differences = {}
    for ad in yielding(ads, _ADS_BETWEEN_PAUSES):
        if ad._fetched is not None:
            ad._require(ANYTHING)
        by_table.setdefault(id(ad._shared), []).append(ad)
        differences[id(ad._own)] = ad._own
    names = {each.name for own in yielding(differences.values()) for each in own.values() if each}
    for alike in yielding(by_table.values(), 10):
        for key, each in alike[0]._shared.items():
            if each.name not in names:
                rows = (ad._row for ad in yielding(alike) if key not in ad._own)
                if any(map(each.is_in, rows)):
                    names.add(each.name)
    return names
