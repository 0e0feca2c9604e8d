import pytest

from scheduler_core.classad import UNDEFINED, ClassAd, parse, trace

JOB = ClassAd({"RequestMemory": parse("2 * 1024"), "Owner": "ann", "Loop": parse("Loop + 1")})
SLOT = ClassAd({"Memory": 1024, "Start": parse('Cpus > 0 && TARGET.Owner == "bob"'), "Cpus": 4})


def test_steps_have_spans_and_values_and_follow_references():
    root = trace("(TARGET.Memory >= requestmemory) && Nope", JOB, SLOT)
    assert [(step.text, step.span, step.value) for step in root.walk()] == [
        ("(TARGET.Memory >= requestmemory) && Nope", (0, 40), False),
        ("TARGET.Memory >= requestmemory", (1, 31), False),
        ("TARGET.Memory", (1, 14), 1024),
        ("requestmemory", (18, 31), 2048),
        ("2 * 1024", (0, 8), 2048),
        ("2", (0, 1), 2),
        ("1024", (4, 8), 1024),
    ]
    found = [step.definition for step in root.children[0].children]
    assert [(each.name, each.in_target) for each in found] == [
        ("Memory", True),
        ("RequestMemory", False),
    ]


def test_steps_inside_a_nested_ad():
    root = trace("[x = 1 + Memory].x", SLOT)
    assert ("1 + Memory", 1025) in [(step.text, step.value) for step in root.walk()]


@pytest.mark.parametrize(
    ("expr", "clause"),
    [
        ("Memory > 1 && Start && Nope", 'TARGET.Owner == "bob"'),
        ("Nope > 1 && Memory < 1", "Memory < 1"),
        ("true && (Nope || Other.Nope) && true", "Nope"),
        ('false || Memory > "a" || true', 'Memory > "a"'),
        ("false || Cpus == 4 || true", "Cpus == 4"),
        ("Cpus > 1 && Memory > 1", "Cpus > 1 && Memory > 1"),
    ],
)
def test_deciding_clause(expr, clause):
    assert trace(expr, JOB, SLOT).deciding_clause().text == clause


def test_a_cycle_is_marked_where_it_closes():
    root = trace("Loop", JOB)
    assert root.value is UNDEFINED
    assert [step.closes_cycle for step in root.walk()] == [False, False, True, False]


def test_debug_logs_references_and_calls_innermost_first():
    root = trace("Cpus > 0 && debug(size(Owner) > 1 + 1 || Nope)", JOB, SLOT)
    assert root.value is True
    assert root.debug_log() == [
        "Owner --> ann",
        "size(Owner) --> 3",
        "size(Owner) > 1 + 1 || Nope --> true",
    ]
