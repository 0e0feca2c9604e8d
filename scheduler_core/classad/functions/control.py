"""Builtins that choose what to evaluate, or look at expressions themselves."""

from scheduler_core.classad import tree
from scheduler_core.classad.compiler import Compiler, choice, definition_of, run_expr
from scheduler_core.classad.expr import Expr, parse
from scheduler_core.classad.functions.conversions import as_string
from scheduler_core.classad.functions.patterns import search
from scheduler_core.classad.functions.registry import builtin, form
from scheduler_core.classad.printer import Style, print_tree
from scheduler_core.classad.runtime import Datum, LazyList, Scope, Thunk, constant
from scheduler_core.classad.syntax_error import ClassAdSyntaxError
from scheduler_core.classad.values import ERROR, UNDEFINED, fold, truth

Arguments = tuple[tree.Node, ...]


@form("ifThenElse", 3)
def _if_then_else(arguments: Arguments, compiler: Compiler) -> Thunk:
    return choice(*[compiler.thunk(argument) for argument in arguments])


@form("debug", 1)
def _debug(arguments: Arguments, compiler: Compiler) -> Thunk:
    """What it logs comes from the trace: see `Trace.debug_log`."""
    return compiler.thunk(arguments[0])


@builtin("eval", 1)
def _eval(scope: Scope, value: Datum) -> Datum:
    text = as_string(scope, value)
    if not isinstance(text, str):
        return ERROR
    scope.run.spend(2 * len(text))  # parsing is far slower than evaluating
    try:
        return run_expr(parse(text), scope)
    except ClassAdSyntaxError:
        return ERROR


@form("unparse", 1)
def _unparse(arguments: Arguments, _compiler: Compiler) -> Thunk:
    if not isinstance(arguments[0], tree.Name | tree.Select):
        return constant(ERROR)
    key = fold(print_tree(arguments[0]))

    def unparse(scope: Scope) -> Datum:
        expr = scope.ad.lookup(key)
        if expr is None:
            return ""
        scope.run.spend(len(expr.text) >> 3)
        return ERROR if expr.problem else print_tree(expr.tree, Style.CONDOR_INDENTED)

    return unparse


def _named(node: tree.Node, source: Expr, scope: Scope) -> tuple[Scope, Expr] | None:
    """The attribute that a reference names, unevaluated."""
    if isinstance(node, tree.Name):
        key = fold(node.name)
        fallback = scope.fallback
        return definition_of(key, scope) or (definition_of(key, fallback) if fallback else None)
    if isinstance(node, tree.Select):
        base = _value_of(node.base, source, scope)
        return definition_of(fold(node.name), base) if isinstance(base, Scope) else None
    return None


def _value_of(node: tree.Node, source: Expr, scope: Scope) -> Datum:
    return run_expr(Expr(source.text[node.start : node.end]), scope)


def _unresolved_names(start: Expr, start_scope: Scope) -> list[str]:
    names: dict[str, str] = {}
    followed: set[tuple[int, str]] = set()

    def visit(node: tree.Node, source: Expr, scope: Scope) -> None:
        scope.run.spend(1)
        if not isinstance(node, tree.Name | tree.Select):
            for child in node.children:
                visit(child, source, scope)
            return
        base = _value_of(node.base, source, scope) if isinstance(node, tree.Select) else scope
        if base is UNDEFINED:
            names.setdefault(fold(print_tree(node)), print_tree(node))
        if not isinstance(base, Scope):
            return
        key = fold(node.name)
        found = definition_of(key, base)
        if found is None:
            if key not in ("my", "self", "currenttime"):
                names.setdefault(key, node.name)
        elif (id(found[0].ad), key) not in followed and not found[1].problem:
            followed.add((id(found[0].ad), key))
            visit(found[1].tree, found[1], found[0])

    if not start.problem:
        visit(start.tree, start, start_scope)
    return [names[key][len("target.") * key.startswith("target.") :] for key in sorted(names)]


@form("unresolved", 1, 2)
def _unresolved(arguments: Arguments, compiler: Compiler) -> Thunk:
    if not isinstance(arguments[0], tree.Name | tree.Select):
        return constant(ERROR)
    read_pattern = compiler.thunk(arguments[1]) if len(arguments) == 2 else None

    def unresolved(scope: Scope) -> Datum:
        found = _named(arguments[0], compiler.source, scope)
        if found is None:
            return UNDEFINED
        names = _unresolved_names(found[1], found[0])
        if read_pattern is None:
            return ",".join(names)
        pattern = read_pattern(scope)
        if not isinstance(pattern, str) or search(scope, pattern, "", "i") is ERROR:
            return ERROR
        return any(search(scope, f"(*NOTEMPTY){pattern}", name, "i") is True for name in names)

    return unresolved


def _in_each_ad(arguments: Arguments, compiler: Compiler) -> Thunk:
    """The first argument's value inside each ad of the second, as a list."""
    subject, read_ads = compiler.code(arguments[0]), compiler.thunk(arguments[1])

    def in_each(scope: Scope) -> Datum:
        ads = read_ads(scope)
        if not isinstance(ads, LazyList):
            return UNDEFINED if ads is UNDEFINED else ERROR
        # A reference stands for the expression that it names, which moves into each ad.
        named = _named(arguments[0], compiler.source, scope)
        caller = named[0] if named else scope
        results: list[Datum] = []
        for ad in ads.values(caller):
            if isinstance(ad, Scope):
                inside = ad.copy()
                inside.fallback = ad.peer
                scope.run.spend(subject.cost)
                results.append(run_expr(named[1], inside) if named else subject.run(inside))
            else:
                results.append(UNDEFINED if ad is UNDEFINED else ERROR)
        return LazyList.of(results, scope)

    return in_each


form("evalInEachContext", 2)(_in_each_ad)


@form("countMatches", 2)
def _count_matches(arguments: Arguments, compiler: Compiler) -> Thunk:
    in_each = _in_each_ad(arguments, compiler)

    def count(scope: Scope) -> Datum:
        results = in_each(scope)
        if not isinstance(results, LazyList):
            return 0 if results is UNDEFINED else ERROR
        return sum(truth(result) is True for result in results.values(scope))

    return count
