"""The three forms of ad, beside HTCondor's library."""

import pytest

from scheduler_core.classad import (
    load_ads,
    read_ads,
)
from tests.support.ad_formats import FORMS, text_of, values
from tests.support.paths import DATA

SNAPSHOTS = sorted((DATA / "snapshots").iterdir())


# What HTCondor can print in every form and read back.
AWKWARD = r"""[ Path = "C:\\dir\\new"; End = "C:\\d\\"; Quote = "say \"hi\""; Both = "a\\\"b";
    Word = "café 日本"; Plain = "/Expr(1)/"; Inside = "x\"/Expr(1)/"; Tab = "a\tb"; Empty = "";
    Digit = regexp("\\d", "7"); NaN = real("NaN"); Low = real("-INF"); Big = 1e300; Whole = 2.0;
    Nested = [ a = 1; b = { 1, "x;]", [ c = a + 1 ] } ]; Deep = Nested.b[2].c; None = undefined;
    Bad = error; Yes = true; When = absTime("2020-01-01Z"); Span = relTime("1:30"); L = {} ]"""


@pytest.mark.parametrize("form", FORMS)
def test_we_and_the_library_read_each_others_text(oracle, form):
    (ad,) = read_ads(AWKWARD).ads
    theirs = read_ads(oracle.ask("write", AWKWARD, form))
    assert (theirs.warnings, [values(each) for each in theirs.ads]) == ([], [values(ad)])
    ours = text_of([ad], form)
    assert oracle.ask("read", ours if form == "long" else ours.strip()[1:-1], form) == [values(ad)]


@pytest.mark.parametrize("folder", SNAPSHOTS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", ["jobs", "slots"])
def test_real_dumps_are_read_as_the_library_reads_them(oracle, folder, kind):
    for form, suffix in (("long", "ads"), ("json", "json")):
        path = folder / f"{kind}.{suffix}"
        read = load_ads(path)
        text = path.read_text() if form == "long" else json_object(path.read_text())
        assert read.warnings == []
        assert values(read.ads[0]) == oracle.ask("read", text.split("\n\n")[0], form)[0]


def json_object(text):
    return text[text.index("{") : text.index("\n}") + 2]
