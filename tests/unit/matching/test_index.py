import random
import re

import pytest

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, evaluate, parse
from scheduler_core.matching import (
    REQUIREMENTS,
    Side,
    SlotIndex,
    Verdicts,
    clause_split,
    emptied,
    matches,
    members,
)

CONTEXT = Context(now=1_700_000_000)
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
                    expected = expected.merged(Verdicts.of(value, 1 << number))
                assert index.verdicts(REQUIREMENTS, job, side) == expected, (job, slots)
            matched = [n for n, slot in enumerate(slots) if matches(job, slot, CONTEXT)]
            assert members(index.matching(job)) == matched


def test_a_varied_index_sees_the_change_and_shares_the_rest():
    index = SlotIndex([ClassAd({"Cpus": n, "Arch": "x"}) for n in range(3)], CONTEXT)
    more = index.varied(lambda ad: ad.updated({"Cpus": ad.integer("Cpus") + 1}), ["CPUs", "Arch"])
    enough = parse("TARGET.Cpus > 1")
    found = [members(each.verdicts(enough, ClassAd(), Side.JOB).true) for each in (index, more)]
    assert found == [[2], [1, 2]]
    assert more.column("Arch") is index.column("Arch")


def test_chance_is_drawn_for_each_slot():
    draws = iter([0.1, 0.9, 0.1])
    index = SlotIndex([ClassAd()] * 3, Context(random=lambda: next(draws)))
    assert members(index.verdicts(parse("random() < 0.5"), ClassAd(), Side.JOB).true) == [0, 2]


def test_running_out_of_budget_is_no_match_and_no_error():
    doubling = {f"a{n + 1}": parse(f"a{n} + a{n}") for n in range(40)}
    job = ClassAd({"a0": 1, "Requirements": parse("a40 > 0"), **doubling})
    index = SlotIndex([ClassAd({"Requirements": True})] * 2, Context(max_steps=1000))
    assert index.verdicts(REQUIREMENTS, job, Side.JOB) == Verdicts(stopped=0b11)


@pytest.mark.parametrize("max_steps", range(4, 40, 3))
def test_each_of_many_unlike_slots_has_a_budget_of_its_own(max_steps):
    bodies = ["1", f'size("{"x" * 300}")', "Id + Id + Id + Id + Id + Id + Id + Id", "Cost"]
    slots = [
        ClassAd({"Id": n, "Name": "x" * 4 * n, "Cost": Expr(bodies[n % 4])}) for n in range(200)
    ]
    clause, context = parse("(Id + Cost + size(Name)) % 2 == 0"), Context(max_steps=max_steps)
    expected = Verdicts()
    for number, slot in enumerate(slots):
        try:
            value = evaluate(clause, ClassAd(), slot, context)
        except BudgetExceeded:
            value = None
        expected = expected.merged(Verdicts.of(value, 1 << number))
    assert SlotIndex(slots, context).verdicts(clause, ClassAd(), Side.JOB) == expected


def test_a_list_of_2000_hosts_is_judged_against_2000_slots():
    slots = [ClassAd({"Machine": f"node{n}", "Requirements": True}) for n in range(2000)]
    wanted = " || ".join(f'TARGET.Machine == "NODE{n}"' for n in range(1000, 3000))
    found = SlotIndex(slots, CONTEXT).matching(ClassAd({"Requirements": parse(wanted)}))
    assert members(found) == list(range(1000, 2000))


def test_an_emptied_slot_has_its_resources_and_its_gpus_back():
    slot = ClassAd(
        {"PartitionableSlot": True, "Cpus": 1, "TotalSlotCpus": 8, "GPUs": 0, "TotalSlotGPUs": 1}
        | {"AvailableGPUs": [], "GPUs_GPU_1": ClassAd({"Capability": 8.0})}
    )
    check = "Cpus == 8 && GPUs == 1 && countMatches(Capability > 7, AvailableGPUs) == 1"
    assert evaluate(check, emptied(slot)) is True
