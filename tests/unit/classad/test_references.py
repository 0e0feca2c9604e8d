"""What an expression may read is never less than what it does read."""

import json

import pytest

from scheduler_core.classad import ClassAd, ClassAdSyntaxError, Context, Expr, evaluate, parse
from scheduler_core.classad.functions import BUILTINS
from scheduler_core.classad.references import ANYTHING, names_in, reachable, reachable_through
from scheduler_core.matching.read_tracking import ReadTracker
from tests.support.paths import ROOT


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('TARGET.Memory >= strcat (Site, "Disk \\" eval(x)") isnt true', "target memory site"),
        ('1e5 + A /* " */ + B /* " */ // it\'s C\n + D + size("//") + E', "a b d e"),
        ("Retrieval[Index] + [a = Outer].a", "retrieval index a outer"),
        ("countMatches(MY . RequireGPUs, AvailableGPUs)", "my requiregpus availablegpus"),
        ("time() + random(2) + relTime(5)", "currenttime"),
    ],
)
def test_names(text, names):
    assert names_in(parse(text)) == set(names.split())


@pytest.mark.parametrize(
    "text", ['EVAL /**/ ("A")', "MY[Which]", "size(TARGET)", "(MY).A", "'\\101'", "{ other }[0].A"]
)
def test_a_name_that_is_not_spelled_out_could_be_anything(text):
    assert ANYTHING in names_in(parse(text))


def test_references_are_followed_through_cycles_and_attributes_named_as_scopes():
    ad = ClassAd({"A": Expr("Root.x + A"), "Root": Expr("[x = B]"), "B": "C", "C": 1})
    assert reachable(ad, ["a"]) == {"a", "root", "x", "b"}


def test_no_recorded_case_reads_more_than_was_foreseen():
    checked = 0
    for line in (ROOT / "tests/data/classad-cases.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        try:
            expr = parse(case["expr"])
            ads = [evaluate(case.get(side) or "[]") for side in ("my", "target")]
        except ClassAdSyntaxError:
            continue
        foreseen = reachable_through(
            lambda names, ads=ads: [text for ad in ads for text in ad.texts(names)], names_in(expr)
        )
        my, target = map(ReadTracker, ads)
        evaluate(expr, my, target)
        if ANYTHING not in foreseen:
            assert my.keys | target.keys <= foreseen, case
            checked += bool(my.keys)
    assert checked > 500


def test_every_function_that_reads_the_clock_is_known_to():
    calls = [Expr(f"{name}({given})") for name in BUILTINS for given in ("", "5", "5, 5")]
    winter, summer = Context(now=0, random=lambda: 0), Context(now=16e6, random=lambda: 0.9)
    changing = [
        call
        for call in calls
        if repr(evaluate(call, context=winter)) != repr(evaluate(call, context=summer))
    ]
    assert len(changing) > 5
    assert [call for call in changing if "currenttime" not in names_in(call)] == []
