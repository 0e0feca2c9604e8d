import json
from pathlib import Path

import pytest

from scheduler_core.classad import ERROR, UNDEFINED, ClassAd, Context, evaluate, parse, trace
from tests.support.classad_oracle import our_answer
from tests.support.paths import ROOT

HERE = Path(__file__).parent
EXAMPLES = [line.split("  →  ") for line in (HERE / "examples.txt").read_text("utf-8").splitlines()]


@pytest.mark.parametrize(
    "run", [evaluate, lambda *given: trace(*given).value], ids=["plain", "traced"]
)
def test_recorded_answers_of_the_library(run):
    lines = (ROOT / "tests/data/classad-cases.jsonl").read_text("utf-8").splitlines()
    wrong = []
    for case in map(json.loads, lines):
        answer = our_answer(case["expr"], case.get("my"), case.get("target"), run)
        if answer != {key: case[key] for key in ("type", "value") if key in case}:
            wrong.append((case, answer))
    assert (len(lines), wrong) == (5000, [])


@pytest.mark.parametrize(("expr", "value"), EXAMPLES)
def test_example(expr, value):
    assert our_answer(expr) == our_answer(value) != {"type": "parse-error"}


def test_the_clock_and_the_dice_come_from_the_context():
    context = Context(now=86400 * 365 + 3600, random=lambda: 0.25)
    readings = "{time(), CurrentTime, int(absTime()), int(dayTime()), formatTime(), random(8)}"
    now = int(context.now)
    assert evaluate(readings, context=context) == (
        now,
        now,
        now,
        3600,
        "Fri Jan  1 01:00:00 1971",
        2,
    )


def test_every_read_of_an_ad_goes_through_lookup():
    class Spy:
        def __init__(self, ad):
            self.ad, self.keys = ad, set()

        def lookup(self, key):
            self.keys.add(key)
            return self.ad.lookup(key)

    job = Spy(ClassAd({"Need": parse("Cap >= Least"), "Least": 2}))
    slot = Spy(ClassAd({"GPUs": parse("{G0}"), "G0": parse("[Cap = 3]"), "Memory": 5}))
    assert evaluate("Memory > 1 && countMatches(MY.Need, TARGET.GPUs) == 1", job, slot) is True
    assert {"memory", "need", "least"} <= job.keys
    assert {"memory", "gpus", "g0", "least"} <= slot.keys


def test_typed_readers():
    ad = ClassAd({"N": 3, "R": 2.9, "B": True, "S": "x", "E": parse("n + 1"), "Bad": ERROR})
    assert [ad.integer(name, -1) for name in ("n", "R", "B", "S", "e", "no")] == [
        3,
        2,
        -1,
        -1,
        4,
        -1,
    ]
    assert [ad.number(name) for name in ("R", "B", "Bad")] == [2.9, None, None]
    assert (ad.string("s"), ad.string("N", "?"), ad.flag("N"), ad.flag("S")) == (
        "x",
        "?",
        True,
        False,
    )
    assert ad.without("n").value("E") is UNDEFINED
    assert ad.updated({"n": 9}).value("E") == 10
    assert (len(ad), len(ad.without("n", "none"))) == (6, 5)


def test_lookup_all_follows_an_ads_own_changes():
    ad, keys = ClassAd({"A": 1, "B": "x"}), ("a", "b", "c")
    assert ad.lookup_all(keys) == ad.updated({"D": 1}).lookup_all(keys) == ("1", '"x"', None)
    changed = ad.updated({"c": 1.0}).without("A")
    assert (changed.lookup_all(keys), changed.lower_names()) == ((None, '"x"', "1.0"), ["b", "c"])
