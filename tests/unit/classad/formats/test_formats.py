import gc
import json
import random

import pytest

from scheduler_core.classad import (
    ERROR,
    AdFormatError,
    ClassAd,
    Expr,
    load_ads,
    parse,
    read_ads,
    write_ads,
)
from scheduler_core.classad.formats import text_window
from scheduler_core.classad.formats.text_window import TextWindow
from tests.support import expression_generators
from tests.support.ad_formats import FORMS, text_of, values
from tests.support.memory_pool import job


def jobs(count=3):
    common = {"Owner": "ann", "Rank": parse("Memory + 1"), "Zone": parse('{ 1, [ a = "]" ] }')}
    return [ClassAd({"ProcId": number, **common}) for number in range(count)]


@pytest.mark.parametrize("form", FORMS)
def test_any_ad_keeps_its_values(form):
    rng = random.Random(4)
    pieces = [*'\\\\""\'\n\r ;]}#é\x1b\udce9\u2028', "/Expr(", ")/", "//", "***", "\\/Expr("]
    ads = []
    for _ in range(150):
        first, second = ("".join(rng.choices(pieces, k=rng.randrange(5))) for _ in range(2))
        expr = Expr(expression_generators.operators(rng)[0])
        values_by_name = {"S": first, "a b": [first, second], "N": ClassAd({"x": second})}
        ads.append(ClassAd({**values_by_name, "X": parse("N.x"), "E": 1 if expr.problem else expr}))
    again = read_ads(text_of(ads, form))
    assert again.warnings == []
    assert [values(ad) for ad in again.ads] == [values(ad) for ad in ads]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bad", ["1 +", "(1", "x[1", "x]", '"open', "{1", "a b", "1 /* x"])
def test_a_bad_attribute_spoils_only_itself(form, bad):
    ads = jobs()
    ads[1] = ads[1].updated({"Rank": parse("Spoiled")})
    text = text_of(ads, form)
    line = text[: text.index("Spoiled")].count("\n") + 1
    read = read_ads(text.replace("Spoiled", json.dumps(bad)[1:-1] if form == "json" else bad), "f")
    assert read.ads[1].value("Rank") is ERROR
    assert [ad.without("Rank") for ad in read.ads] == [ad.without("Rank") for ad in ads]
    assert [warning.split(",")[0] for warning in read.warnings] == [
        f"f:{line}: Rank does not parse"
    ]
    assert read_ads(text_of(read.ads, form)).ads[1].value("Rank") is ERROR


def test_a_warning_names_its_own_line_not_one_that_contains_it():
    read = read_ads("MyA = 1 + 1\nA = 1 +\nstray\n", "f")
    assert [warning[:4] for warning in read.warnings] == ["f:2:", "f:3:"]


def test_what_23_prints_still_loads():
    read = read_ads("A = Missing ?: -B\nB = 2\nC = Missing ?: !B\n")
    assert (read.warnings, read.ads[0].value("A"), read.ads[0].value("C")) == ([], -2, False)


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "banner": lambda text: "\n\n-- Schedd: ap : <127.0.0.1:9618> @ 01/01/26\n" + text,
    "no last newline": str.rstrip,
    "blank lines": lambda text: "\n \n" + text + "\n\t\n",
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("change", SAVED_AS)
@pytest.mark.parametrize("chunk", [1, 1 << 20])
def test_files_as_they_get_saved(tmp_path, monkeypatch, form, change, chunk):
    monkeypatch.setattr(text_window, "_CHUNK", chunk)
    path = tmp_path / "ads"
    path.write_bytes(SAVED_AS[change](text_of(jobs(9), form)).encode())
    read = load_ads(path)
    assert (read.ads, read.warnings) == (jobs(9), [])


@pytest.mark.parametrize("form", FORMS)
def test_lines_are_counted_across_chunks(tmp_path, monkeypatch, form):
    monkeypatch.setattr(text_window, "_CHUNK", 50)
    text = text_of([*jobs(40), ClassAd({"A": parse("Spoiled")})], form)
    (tmp_path / "f").write_text(text.replace("Spoiled", "1 +"))
    line = text[: text.index("Spoiled")].count("\n") + 1
    assert load_ads(tmp_path / "f").warnings[0].startswith(f"{tmp_path / 'f'}:{line}: A ")


def test_history_files_json_lines_and_empty_listings():
    assert len(read_ads("A = 1\n*** ClusterId = 1\nA = 2\n*** ClusterId = 2\n").ads) == 2
    ads = read_ads('{"A": 1}\n{"A": 1.0}\n{"A": true}\n{"A": [1]}\n{"A": [1.0]}\n').ads
    assert [ad["A"].text for ad in ads] == ["1", "1.0", "true", "{ 1 }", "{ 1.0 }"]
    for empty in ("", "[\n]\n", "{\n}\n", "All queues are empty\n"):
        assert read_ads(empty).ads == []


def test_neighbours_that_share_lines_stay_distinct():
    rng = random.Random(5)
    blocks = [
        [(rng.choice("aAbcdefghijklmn"), rng.randrange(2)) for _ in range(3)] for _ in range(300)
    ]
    text = "\n".join("".join(f"{name} = {value}\n" for name, value in block) for block in blocks)
    assert [{name.lower(): ad.value(name) for name in ad} for ad in read_ads(text).ads] == [
        {name.lower(): value for name, value in block} for block in blocks
    ]


@pytest.mark.parametrize("form", ["new", "json"])
def test_text_that_is_cut_short_anywhere_is_refused(form):
    text = text_of(jobs(2), form).rstrip()
    for end in range(1, len(text)):
        with pytest.raises(AdFormatError, match=r"f:\d+: .*cut short"):
            read_ads(text[:end], "f")


def test_what_is_not_ads_is_refused(tmp_path):
    (tmp_path / "wide").write_text("A = 1\n", "utf-16")
    with pytest.raises(AdFormatError, match="UTF-16"):
        load_ads(tmp_path / "wide")
    with pytest.raises(AdFormatError, match="f:2: expected ClassAds"):
        read_ads("\nOWNER BATCH_NAME\nann   sim\n", "f")
    with pytest.raises(AdFormatError, match="too deeply"):
        read_ads('[{"A": ' + "[" * 50_000 + "]" * 50_000 + "}]")


def test_unchecked_reading_gives_the_same_values_with_no_warning():
    read = read_ads("A = 1 +\nB = 1 + 1\n", check=False)
    assert (read.warnings, read.ads[0].value("A"), read.ads[0].value("B")) == ([], ERROR, 2)


@pytest.mark.parametrize("form", ["long", "json", "new"])
def test_reading_ads_leaves_nothing_for_the_collector(form):
    text = "".join(write_ads([job(1, proc).ad for proc in range(50)], form))
    kept = sum(isinstance(each, TextWindow) for each in gc.get_objects())
    assert len(read_ads(text, "text", check=False).ads) == 50
    assert sum(isinstance(each, TextWindow) for each in gc.get_objects()) <= kept
