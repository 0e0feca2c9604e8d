"""The match index against plain evaluation, on random pools."""

import random
import re

import pytest

from scheduler_core.classad import ClassAd, Expr, evaluate
from scheduler_core.matching import clause_split
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.match import REQUIREMENTS, Side, matches
from scheduler_core.matching.slot_sets import Verdicts, members
from tests.support.matching import CONTEXT, verdicts_of

NAMES = ["A", "B", "C", "D", "Start", "Requirements", "CurrentTime"]


LITERALS = ["1", "1.0", "true", "0", "2", "-0.0", '"a"', '"A"', '"b"', "undefined", "error"]
LITERALS += ["9007199254740993", "9007199254740992.0", "{1}"]


SIGNS = ["==", "!=", "<", "<=", ">", ">=", "=?=", "=!=", "+", "?:"]


def operand(rng):
    if rng.random() < 0.4:
        return rng.choice(LITERALS)
    return rng.choice(["", "", "MY.", "TARGET.", "TARGET."]) + rng.choice(NAMES)


def condition(rng, depth=2):
    draw = rng.random()
    if depth and draw < 0.5:
        joiner = rng.choice([" && ", " || "])
        return "(" + joiner.join(condition(rng, depth - 1) for _ in range(rng.randint(2, 3))) + ")"
    if draw < 0.8:
        return f"{operand(rng)} {rng.choice(SIGNS)} {operand(rng)}"
    shapes = ["{}", "!{}", "isUndefined({})", 'eval("{}")', "size(TARGET) > 4 + isError({})"]
    shapes += ["countMatches(Plain, {{[]}}) < {}", "countMatches(TARGET.Plain, {{[]}}) == {}"]
    shapes += ["[A = 2; E = {}].E > 1", "member(1, {{{}, TARGET.B}})", ".TARGET.{} == 1"]
    shapes += ["evalInEachContext(A + {}, {{[A = 1]}})[0] == 2", "ifThenElse(TARGET.{}, B, C)"]
    return rng.choice(shapes).format(rng.choice(NAMES)) if draw < 0.93 else operand(rng)


def own_policies(rng, slots):
    """Each slot's Start differs from the others' in its constants."""
    values = [*LITERALS, *map(str, range(3, 40))]
    patterns = [
        f"{operand(rng)} {rng.choice(SIGNS)} #",
        f"# {rng.choice(SIGNS)} {operand(rng)} {rng.choice(['&&', '||'])} {condition(rng, 1)}",
        f"(# < {operand(rng)} || {operand(rng)} == #) && member({operand(rng)}, {{#}})",
    ]
    texts = (re.sub("#", lambda _: rng.choice(values), rng.choice(patterns)) for _ in slots)
    return [
        slot.updated({"Start": Expr(text), "Requirements": Expr("Start")})
        for slot, text in zip(slots, texts, strict=True)
    ]


def random_ads(rng, count):
    choices = {name: [*rng.sample(LITERALS, 3), condition(rng, 1)] for name in NAMES[:4]}
    choices |= {name: [condition(rng) for _ in range(3)] for name in NAMES[4:6]}
    choices["Plain"] = ["1", "0"]
    if rng.random() < 0.05:
        choices["Target"] = ["[A = 2]"]
    return [
        ClassAd(
            {name: Expr(rng.choice(texts)) for name, texts in choices.items() if rng.random() < 0.8}
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("policies", ["shared", "own"])
@pytest.mark.parametrize("groups_tried", [1, 100], ids=["swept", "grouped"])
def test_the_index_agrees_with_evaluating_each_pair(monkeypatch, seed, policies, groups_tried):
    rng = random.Random(seed)
    monkeypatch.setattr("scheduler_core.matching.index._GROUPS_TRIED", groups_tried)
    if policies == "own":
        monkeypatch.setattr(clause_split, "_SMALLEST_FAMILY", 2)
    for _ in range(10):
        slots = random_ads(rng, 15)
        slots = own_policies(rng, slots) if policies == "own" else slots
        index = SlotIndex(slots, CONTEXT)
        for job in random_ads(rng, 8):
            for side in Side:
                expected = Verdicts()
                for number, slot in enumerate(slots):
                    ads = (job, slot) if side is Side.JOB else (slot, job)
                    value = evaluate(REQUIREMENTS, *ads, CONTEXT)
                    expected = expected.merged(verdicts_of(value, number))
                assert index.verdicts(REQUIREMENTS, job, side) == expected, (job, slots)
            matched = [n for n, slot in enumerate(slots) if matches(job, slot, CONTEXT)]
            assert members(index.matching(job)) == matched
