"""Ads whose attribute `a` would take too long, or too much memory, to evaluate."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from scheduler_core.classad import ClassAd, Expr, evaluate, trace


def grown(first, step, count=60):
    """An ad whose `a` is `step` applied `count` times to `first`. `@` is the previous level."""
    levels = {f"a{n}": Expr(step.replace("@", f"a{n - 1}")) for n in range(1, count + 1)}
    return ClassAd({"a0": Expr(first), **levels, "a": Expr(f"a{count}")})


def of(text, **others):
    return ClassAd({"a": Expr(text), **others})


RUNAWAYS = {
    "sums": grown("1", "@ + @"),
    "strings": grown('"x"', "strcat(@, @)"),
    "strings by replacing": grown('"x"', 'replace(".+", @, "\\\\0\\\\0")'),
    "lists": grown("{1}", "{@, @}"),
    "selections": grown("[k = 1]", "{@, @}.k"),
    "ads": grown("1", "[x = @; y = x + x].y"),
    "printed lists": grown('"x"', "string({[k = @], [k = @]}.k)"),
    "counts": grown("1", "countMatches(@ + 0, {[], []})"),
    "unresolved": grown("x", "@ + @").updated({"a": Expr("unresolved(a60)")}),
    "long comparisons": grown("s < t", "@ + @").updated({"s": "é" * 400_000, "t": "é" * 400_000}),
    "splitting": grown("size(split(s))", "@ + @").updated({"s": "a," * 400_000}),
    "nested quantifiers": of(f'regexp("(a+)+$", "{"a" * 60}b")'),
    "slow at each start": of('regexp("(.*)(.*)(.*)[bc]\\\\1x", s)', s="a" * 30_000 + "bx"),
    "recursive pattern": of('regexp("^(a|a(?1)|a(?1)(?1))+$", s)', s="a" * 5_000 + "b"),
    "self-eval": of("eval(s)", s="eval(s)"),
    "growing eval": of("eval(s)", s='eval(strcat(s, "+", s))'),
    "own subscript": of('MY["a"]'),
    "own item": of("{a}"),
    "own selection": of("{a.b}"),
    "own sum": of("sum(l)", l=Expr("{sum(l)}")),
    "own member": of("member(1, l)", l=Expr("{member(1, l)}")),
    "own count": of("countMatches(a, {[]})"),
    "deep indents": of("unparse(b)", b=Expr("{" * 990 + "}" * 990)),
    "long chain": grown("1", "@", 5000),
    "deep chain": grown("1", "int(" * 100 + "@" + ")" * 100, 150),
}


def traced(*given):
    return trace(*given).value


@pytest.fixture(params=[evaluate, traced])
def run(request):
    """In a worker thread, as the console evaluates."""
    with ThreadPoolExecutor(1) as worker:
        yield lambda *given: worker.submit(request.param, *given).result()
