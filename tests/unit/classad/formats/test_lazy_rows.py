"""Wide ads that are read lazily give what they give when they are read at once."""

import random

import pytest

from scheduler_core.classad import AdFormatError, ClassAd, Expr, load_ads, write_ads
from scheduler_core.classad.bulk_lookup import names_across, texts_across
from scheduler_core.classad.formats import base_reader, lazy_rows

NAMES = [f"Stat{number}" for number in range(40)]
PLAIN = ["1", "25", "-3.5", "true", '"a"', '"Stat3 = 4"', '""']
ODD = ["undefined", "Stat5 + 1", "{ 1, 2 }", '"é"', r'"d\"\\"', "1e9", "[ Stat7 = 1 ]"]
DAMAGE = ["\n", "\n\n", " ", '"', ",", "}", "# ", "=", "\\", "x", "0", "\n***\n"]
REPEATS = {"long": "\n{} = {}", "json": ',\n  "{}": {}'}


@pytest.fixture(autouse=True)
def narrow_is_wide(monkeypatch):
    monkeypatch.setattr(base_reader, "_WIDEST_TEMPLATE", 10)
    monkeypatch.setattr(base_reader, "_ADS_BEFORE_SKIPPING", 3)
    monkeypatch.setattr(lazy_rows, "_MOST_SEARCHES", 20)


def slots(rng):
    for number in range(30):
        names = [name.upper() if rng.random() < 0.004 else name for name in rng.sample(NAMES, 35)]
        values = {name: Expr(rng.choice(ODD if rng.random() < 0.01 else PLAIN)) for name in names}
        yield ClassAd({"Name": f"slot{number}", f"Own{number // 9}": 1, **values})


def as_edited(rng, form):
    text = "".join(write_ads(slots(rng), form))
    for _ in range(rng.randrange(4)):
        at = text.find(REPEATS[form][:2].rstrip("{"), rng.randrange(len(text) - 99))
        again = rng.choice([str, str.lower])(rng.choice(NAMES)), rng.choice(["7", "[]"])
        text = text[:at] + REPEATS[form].format(*again) + text[at:]
    if rng.random() < 0.2:  # two ads run together
        at = text.rfind("\n\n", 0, len(text) // 2)
        text = text[:at] + text[at + 1 :]
    for at in rng.sample(range(len(text)), rng.randrange(3)):
        text = text[:at] + rng.choice(DAMAGE) + text[at:]
    return text


def outcome(path, keys, *, lazily):
    try:
        read = load_ads(path, lazily=lazily)
    except AdFormatError as error:
        return str(error)
    searched = [texts_across(read.ads, key) for key in keys]
    return read.warnings, searched, names_across(read.ads[20:22]), [a.sources() for a in read.ads]


@pytest.mark.parametrize("form", REPEATS)
def test_the_same_values_warnings_and_errors(tmp_path, form):
    rng, path = random.Random(1), tmp_path / "slots"
    for _ in range(80):
        path.write_text(as_edited(rng, form))
        keys = [name.lower() for name in rng.sample(NAMES, 15)]
        assert outcome(path, keys, lazily=True) == outcome(path, keys, lazily=False)


@pytest.mark.parametrize("form", REPEATS)
def test_only_the_usual_names_are_read_at_first(tmp_path, form):
    ad = ClassAd({"Name": "slot1", "Start": Expr("Stat1 > 0"), **dict.fromkeys(NAMES, 1)})
    (tmp_path / "slots").write_text("".join(write_ads([ad] * 9, form)))
    ads = load_ads(tmp_path / "slots", lazily=True).ads
    assert names_across(ads) == set(ad)
    assert sorted(ads[-1]._row.values()) == ['"slot1"', "1", "Stat1 > 0"]
    assert ads[-1] == ad


def test_a_host_without_machine_code_reads_them_at_once(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise lazy_rows.pcre2.LibraryError(-48)

    monkeypatch.setattr(lazy_rows.pcre2, "compile", refuse)
    ads = [ClassAd(dict.fromkeys(NAMES, number)) for number in range(9)]
    (tmp_path / "slots").write_text("".join(write_ads(ads)))
    assert load_ads(tmp_path / "slots", lazily=True).ads == ads
