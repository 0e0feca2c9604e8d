"""What is done for speed gives the same as the plain way."""

import dataclasses
import random
import re

import pytest

from scheduler_core.classad import (
    AdFormatError,
    ClassAd,
    ClassAdSyntaxError,
    Expr,
    read_ads,
    write_ads,
)
from scheduler_core.classad.ad import NotFetched
from scheduler_core.classad.bulk_lookup import (
    integers_across,
    names_across,
    texts_across,
    values_across,
)
from scheduler_core.classad.formats import base_reader, layout_cache, new_form
from scheduler_core.classad.syntax.parse_cache import parse_once
from scheduler_core.classad.syntax.parser import parse_tree
from tests.support import expression_generators

VALUES = ["1", "2", "-3.5", "true", '"a"', '"b; c ]"', r'"d\"\\"', "undefined", "A + 1", "{ 1, 2 }"]
VALUES += ["[ x = 1; y = 2 ]", '"é, "', "1e9"]
DAMAGE = ["\n", "\n\n", " ", ";", "]", '"', ",", "}", "# ", "//", "=", "\\", "x", ',\n  "Z": 1']


def spelled_out(value):
    if dataclasses.is_dataclass(value):
        return type(value), [spelled_out(getattr(value, name)) for name in value.__match_args__]
    return [spelled_out(item) for item in value] if isinstance(value, tuple) else repr(value)


def test_trees_that_are_put_together_are_the_parsers():
    rng = random.Random(1)
    odd = [
        '"a" "b"',
        "-15",
        "a -15",
        "12.5e-30",
        ".5",
        '") && ("',
        "[a = 10]",
        "l[22]",
        "a ? 20 : b",
        "007",
    ]
    for _ in range(400):
        clauses = [
            rng.choice([expression_generators.operators(rng)[0], *odd])
            for _ in range(rng.randint(1, 3))
        ]
        text = " && ".join(
            rng.choice(["({})", "({})", "({})", "{}"]).format(each) for each in clauses
        )
        try:
            expected = spelled_out(parse_tree(text))
        except ClassAdSyntaxError as error:
            assert parse_once(text).args == error.args
        else:
            assert spelled_out(parse_once(text)) == expected, text


def test_a_list_is_vouched_for_only_if_it_parses():
    rng = random.Random(6)
    items = ["1", "-2.5", '"a"', '"a,b"', '"', "undefined", "true", "", "1 1", "08", "}", "{ 1"]
    for _ in range(300):
        text = "{ " + ",".join(rng.choices(items, k=rng.randint(1, 3))) + " }"
        assert (Expr(text).problem is None) != isinstance(parse_once(text), ClassAdSyntaxError)


def queue(rng):
    ads = []
    while len(ads) < 60:
        cluster = {name: Expr(rng.choice(VALUES)) for name in "ABCDE"}
        for proc in range(rng.choice([1, 3, 30])):
            own = {"A": Expr(rng.choice(VALUES)), "C": proc, "E": f"out.{proc}"}
            ads.append(ClassAd(cluster | own | ({"F": proc} if rng.random() < 0.2 else {})))
    return ads


def outcome(text):
    try:
        read = read_ads(text)
    except AdFormatError as error:
        return str(error)
    return [ad.sources() for ad in read.ads], read.warnings


@pytest.mark.parametrize("form", ["long", "new", "one line", "json"])
def test_templates_read_what_taking_apart_reads(monkeypatch, form):
    rng = random.Random(2)
    monkeypatch.setattr(layout_cache, "_TABLES_PER_REVIEW", 3)
    monkeypatch.setattr(layout_cache, "_ADS_TO_KEEP_ROWS", 25)
    for _ in range(25):
        text = "".join(write_ads(queue(rng), form.replace("one line", "new")))
        if form == "one line":
            text = text.replace(";\n]", " ]").replace("\n  ", " ")
        for at in sorted(rng.sample(range(len(text)), rng.randrange(4))):
            text = text[:at] + rng.choice(DAMAGE) + text[at:]
        monkeypatch.setattr(layout_cache, "_ADS_FOR_A_TEMPLATE", 3)
        quickly = outcome(text)
        monkeypatch.setattr(layout_cache, "_ADS_FOR_A_TEMPLATE", 10**9)
        assert quickly == outcome(text)


def test_an_ad_on_one_line_is_cut_as_its_brackets_and_quotes_say(monkeypatch):
    rng = random.Random(3)
    texts = []
    for _ in range(60):
        ads = [ad.updated({"S": rng.choice(["", "x; B = 1", "]"])}) for ad in queue(rng)[:12]]
        text = "{\n" + "\n,\n".join(map(repr, ads)) + "\n}\n"
        for at in sorted(rng.sample(range(len(text)), rng.randrange(3))):
            text = text[:at] + rng.choice(DAMAGE) + text[at:]
        texts.append(text)
    quickly = list(map(outcome, texts))
    monkeypatch.setattr(new_form, "_read_line", new_form._read_plainly)
    assert quickly == list(map(outcome, texts))


def unlike_ads(rng):
    """Lists of assignments whose names come and go, repeat, and differ in letter case."""
    for number in range(150):
        names = [f"N{number // 3 + rng.randrange(12)}" for _ in range(rng.choice([1, 5, 9]))]
        names = [rng.choice([name, name, name, name.lower()]) for name in names]
        yield [(name, rng.choice(["1", "2", '"a"', "undefined", "N7 + 1"])) for name in names]


@pytest.mark.parametrize("form", ["long", "new", "json"])
def test_ads_that_share_a_table_have_only_their_own_names(monkeypatch, form):
    monkeypatch.setattr(base_reader, "_PARTS_KEPT", 40)
    written = list(unlike_ads(random.Random(4)))
    start, line, gap, end = {
        "long": ("", "{} = {}", "\n", "\n\n"),
        "new": ("[ ", "{} = {}", "; ", " ]\n"),
        "json": ("{\n", '  "{}": {}', ",\n", "\n}\n"),
    }[form]
    text = "".join(start + gap.join(line.format(*each) for each in ad) + end for ad in written)
    if form == "json":
        text = re.sub(r"N7 \+ 1", r'"\\/Expr(\g<0>)\\/"', text.replace("undefined", "null"))
    ads = read_ads(text).ads
    plain = [ClassAd({name: Expr(value) for name, value in last_of_each(ad)}) for ad in written]
    keys = tuple(f"n{number}" for number in range(65))
    assert ads == plain
    for ad, expected in zip(ads, plain, strict=True):
        assert (ad.sources(), dict(ad.pairs())) == (expected.sources(), dict(expected.pairs()))
        assert (set(ad), len(ad)) == (set(expected), len(expected))
        assert sorted(ad.lower_names()) == sorted(expected.lower_names())
        assert ad.lookup_all(keys) == expected.texts(keys)
        assert not ad.without(*expected)
        for ask in (ClassAd.lookup, ClassAd.spelling, ClassAd.__contains__):
            assert [ask(ad, key) for key in keys] == [ask(expected, key) for key in keys]
    assert [texts_across(ads, key) for key in keys] == [texts_across(plain, key) for key in keys]
    assert names_across(ads[::9]) == names_across(plain[::9])


def last_of_each(assignments):
    return {name.lower(): (name, value) for name, value in assignments}.values()


def test_a_name_that_only_a_neighbour_has_is_still_not_fetched():
    ad = read_ads("A = 1\nB = 2\n\nA = 3\n\n").ads[1].projected(frozenset({"a"}))
    for ask in (ad.lookup, ad.__contains__, lambda key: texts_across([ad], key)):
        with pytest.raises(NotFetched):
            ask("b")


def test_rows_stay_short_when_each_ad_has_a_name_of_its_own():
    ads = read_ads("".join(f"A = 1\nN{number} = 1\n\n" for number in range(2_000))).ads
    assert max(len(ad._row) for ad in ads) < 100


def test_ads_from_a_template_act_as_any_other():
    plain = [ClassAd({"Id": n, "Twice": Expr("Id * 2"), "Half": n / 2}) for n in range(99)]
    read = read_ads("".join(write_ads(plain))).ads
    assert read[-1]._row == ("49.0", "98")
    for change in (lambda ad: ad, lambda ad: ad.updated({"Id": 7}), lambda ad: ad.without("Half")):
        ads, expected = list(map(change, read)), list(map(change, plain))
        keys = ("half", "none", "id")
        assert ads == expected
        assert [ad.lookup_all(keys) for ad in ads] == [ad.texts(keys) for ad in expected]
        assert texts_across(ads, "id") == [ad["Id"].text for ad in expected]
        assert values_across(ads, "Twice") == [ad.value("Twice") for ad in expected]
        assert integers_across(ads, "Half") == [ad.integer("Half") for ad in expected]
        assert names_across(ads) == set(expected[0])
