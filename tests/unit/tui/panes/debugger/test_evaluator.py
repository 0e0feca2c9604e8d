import pytest

from condor_tui.common.styled_text import plain
from condor_tui.tui.panes.debugger.evaluator import with_parentheses
from scheduler_core.classad import parse


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a || b && c", "a || (b && c)"),
        ("!a == b", "(!a) == b"),
        ("a && b ? 1 : 2", "(a && b) ? 1 : 2"),
        ("x ?: 0 > 1", "(x ?: 0) > 1"),
        ("x & 4 == 4", "x & (4 == 4)"),
        ("(a || b) && c + d * e > 1", ""),
    ],
)
def test_parentheses_are_shown_only_where_precedence_surprises(text, shown):
    line = with_parentheses(parse(text))
    assert plain(line) == shown
