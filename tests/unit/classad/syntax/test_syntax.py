import dataclasses
import random

import pytest

from scheduler_core.classad import (
    AbsTime,
    ClassAdSyntaxError,
    Expr,
    RelTime,
    evaluate,
    parse,
    to_text,
)
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.printer import print_tree
from tests.support import expression_generators


def shape(node):
    """A tree without its spans."""
    if isinstance(node, tree.Node):
        return type(node), [shape(getattr(node, f.name)) for f in dataclasses.fields(node)[2:]]
    if isinstance(node, tuple):
        return [shape(item) for item in node]
    return repr(node.seconds if isinstance(node, RelTime) else node)


@pytest.mark.parametrize("generate", expression_generators.GENERATORS)
def test_what_is_printed_parses_to_the_same_tree(generate):
    rng = random.Random(2)
    sound = [expr for _ in range(400) if not (expr := Expr(generate(rng)[0])).problem]
    assert len(sound) > 50
    for expr in sound:
        assert shape(Expr(print_tree(expr.tree)).tree) == shape(expr.tree), expr
        for node in tree.walk(expr.tree):
            assert shape(Expr(expr.text[node.start : node.end]).tree) == shape(node), expr


@pytest.mark.parametrize(
    "value",
    [
        *['a"b\\', "\n\t\x1b\x7f", "é\udce9", "", -0.0, 1e-320, 0.1 + 0.2, float("-inf"), -(2**63)],
        *[RelTime(90.5), AbsTime(1_700_000_000, -3600), AbsTime(5, 7), (1, ("a", True))],
    ],
)
def test_a_value_survives_as_text(value):
    assert repr(evaluate(to_text(value))) == repr(value)


def test_an_error_shows_the_line_a_caret_and_what_was_expected():
    with pytest.raises(ClassAdSyntaxError) as caught:
        parse("Cpus > 1 &&\n\t(Memory > )")
    assert str(caught.value) == (
        "syntax error at line 2, column 12: expected a value or an attribute name, but found ')'\n"
        "   (Memory > )\n"
        "             ^"
    )


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("", 1, "expected a value or an attribute name, but the expression ends"),
        ("(a + 1", 7, "expected an operator or ')', but the expression ends"),
        ("a) || (b", 2, "expected an operator or the end, but found ')'"),
        ("{a)", 3, "expected an operator or '}' or ',', but found ')'"),
        ('Owner = "x"', 7, "write == to compare"),
        ('Owner == "x', 10, 'expected a closing "'),
        ("Memory > 10K", 12, "expected an operator"),
        ("a ? b", 6, "':'"),
        ("TARGET.", 8, "expected an attribute name"),
        ("f(1,)", 5, "expected a value"),
        ("x ?: -y", 6, "put parentheses"),
        ('"\\0"', 1, "zero byte"),
        ('absTime("soon")', 9, "cannot read this as a time"),
    ],
)
def test_errors(text, column, words):
    with pytest.raises(ClassAdSyntaxError) as caught:
        parse(text)
    assert words in caught.value.problem
    assert caught.value.column == column
