import pytest

from scheduler_core.classad import (
    UNDEFINED,
    BudgetExceeded,
    ClassAd,
    ClassAdSyntaxError,
    Context,
    evaluate,
    parse,
)
from scheduler_core.classad.syntax import tree
from tests.support.runaways import RUNAWAYS, run

__all__ = ["run"]

CLAUSES = [f'TARGET.Machine == "n{number:04}"' for number in range(2000)]
LONG_LISTS = {
    "flat": " || ".join(CLAUSES),
    "left-nested": "(" * 2000 + "false" + "".join(f" || ({clause}))" for clause in CLAUSES),
    "right-nested": "".join(f"({clause} || " for clause in CLAUSES) + "false" + ")" * 2000,
    "pattern": f'regexp("^({"|".join(clause[-6:-1] for clause in CLAUSES)})$", TARGET.Machine)',
}


@pytest.mark.parametrize("name", LONG_LISTS)
def test_a_list_of_2000_machines(run, name):
    expr = parse(LONG_LISTS[name])
    answers = [run(expr, None, ClassAd({"Machine": host})) for host in ("n1999", "n2000")]
    assert answers == [True, False]
    assert run(expr) is UNDEFINED


def test_flattening_keeps_each_clause_and_its_span():
    expr = parse(LONG_LISTS["left-nested"])
    clauses = tree.operands_of(expr.tree, "||")
    assert [expr.text[node.start : node.end] for node in clauses] == ["false", *CLAUSES]


NESTINGS = [
    ("(", ")"),
    ("{", "}"),
    ("-", ""),
    ("int(", ")"),
    ("1?1:", ""),
    ("[a=", "].a"),
    ("", ".a"),
]


@pytest.mark.parametrize(("before", "after"), NESTINGS)
@pytest.mark.parametrize("depth", [1_500, 200_000])
def test_deep_nesting_is_refused(before, after, depth):
    with pytest.raises(ClassAdSyntaxError, match="at most"):
        parse(before * depth + "x" + after * depth)


def test_nesting_within_the_limit_works(run):
    assert run("ifThenElse(false, 0, " * 900 + "7" + ")" * 900) == 7
    assert run("[a=" * 90 + "7" + "].a" * 90) == 7


def test_the_context_sets_the_budget():
    with pytest.raises(BudgetExceeded, match="10 steps"):
        evaluate("+".join("1" * 20), context=Context(max_steps=10))


def test_an_ads_readers_take_a_runaway_for_undefined():
    assert RUNAWAYS["sums"].value("a") is UNDEFINED
