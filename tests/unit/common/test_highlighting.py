from condor_tui.common.highlighting import coloured, completions, editable
from condor_tui.common.styled_text import plain
from scheduler_core.classad import ClassAd, Expr, evaluate


def test_colouring_keeps_the_text_and_tells_strings_from_operators():
    text = 'regexp("a && b", MY.x2) && 1.5 < "open'
    assert plain(coloured(text)) == text
    assert [span for span in coloured(text) if span[1]] == [
        ("regexp", "function"),
        ('"a && b"', "string"),
        ("MY.", "muted"),
        ("&&", "accent"),
        ("1.5", "number"),
        ("<", "accent"),
        ('"open', "string"),
    ]


def test_completion_knows_scopes_and_functions_and_leaves_strings_alone():
    my, target = ClassAd({"IsMine": 1}), ClassAd({"IsTheirs": 1})
    assert completions("1 + target.is", my, target) == ("is", ["IsTheirs"])
    assert completions("isund", my, target) == ("isund", ["isUndefined("])
    assert completions('x == "is', my, target) == ("", [])


def test_text_for_the_editor_keeps_its_value():
    expr = Expr('"a\x1b[2J\x85\u2028é"')
    assert editable(expr).isprintable()
    assert evaluate(editable(expr)) == evaluate(expr)
