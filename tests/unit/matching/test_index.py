import pytest

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, evaluate, parse
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.match import REQUIREMENTS, Side
from scheduler_core.matching.partitionable import emptied
from scheduler_core.matching.slot_sets import Verdicts, members
from tests.support.matching import CONTEXT, verdicts_of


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
        expected = expected.merged(verdicts_of(value, number))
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
