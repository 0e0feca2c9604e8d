"""Builtins that choose what to evaluate, or look at expressions themselves."""

from collections.abc import Callable

from scheduler_core.classad.evaluation.compiler import Compiler, choice, definition_of, run_expr
from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope, Thunk, constant
from scheduler_core.classad.expr import Expr, parse
from scheduler_core.classad.functions.conversions import as_string
from scheduler_core.classad.functions.regex import search
from scheduler_core.classad.functions.registry import Arguments, builtin, form
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.errors import ClassAdSyntaxError
from scheduler_core.classad.syntax.printer import Style, print_tree
from scheduler_core.classad.values import ERROR, UNDEFINED, fold, truth


@form("ifThenElse", 3)
def _if_then_else(arguments: Arguments, compiler: Compiler) -> Thunk:
    return choice(*[compiler.thunk(argument) for argument in arguments])


@form("debug", 1)
def _debug(arguments: Arguments, compiler: Compiler) -> Thunk:
    """What debug() logs comes from the trace: see `Trace.debug_log`."""
    return compiler.thunk(arguments[0])


@builtin("eval", 1)
def _eval(scope: Scope, value: Datum) -> Datum:
    text = as_string(scope, value)
    if not isinstance(text, str):
        return ERROR
    scope.run.spend(100 + 2 * len(text))  # parsing is far slower than evaluating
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
        scope.run.spend_on_pieces(len(expr.text))
        if expr.problem:
            return ERROR
        text = print_tree(expr.tree, Style.CONDOR_INDENTED)
        scope.run.spend_on_text(len(text))
        return text

    return unparse


def _dereference(node: tree.Node, compiler: Compiler) -> Callable[[Scope], Expr | None]:
    """Code that finds the attribute that a reference names, and leaves it unevaluated.

    HTCondor forgets to come back from this search. The rest of the caller's expression is then
    evaluated in the ad where the search ended, and pools' results depend on that.
    """
    if not isinstance(node, tree.Name | tree.Select):
        return lambda _scope: None
    compiler.moves_scope = True
    key = fold(node.name)
    is_bare = isinstance(node, tree.Name)
    read_base = compiler.untraced(node.base) if isinstance(node, tree.Select) else None

    def dereference(scope: Scope) -> Expr | None:
        base = read_base(scope) if read_base else scope
        if not isinstance(base, Scope):
            return None
        found = definition_of(key, base)
        if found is None and is_bare and base.fallback is not None:
            found = definition_of(key, base.fallback)
        scope.move_to(found[0] if found else base.root())
        return found[1] if found else None

    return dereference


def _unresolved_names(start: Expr, start_scope: Scope) -> list[str]:
    """The names that lead nowhere. A cycle, or a selection from what is no ad, gives none."""
    names: dict[str, str] = {}
    following: set[tuple[int, str]] = set()

    def visit(node: tree.Node, source: Expr, scope: Scope) -> bool:
        scope.run.spend(1)
        if not isinstance(node, tree.Name | tree.Select):
            for child in node.children:  # noqa: SIM110  (a generator would take C stack)
                if not visit(child, source, scope):
                    return False
            return True
        base: Datum = scope
        if isinstance(node, tree.Select):
            scope.run.spend(node.end - node.start)
            base = run_expr(Expr(source.text[node.base.start : node.base.end]), scope)
        if base is UNDEFINED:
            full_name = print_tree(node, Style.CONDOR)
            names.setdefault(fold(full_name), full_name)
        return follow(node.name, base) if isinstance(base, Scope) else base is UNDEFINED

    def follow(name: str, scope: Scope) -> bool:
        key = fold(name)
        found = definition_of(key, scope)
        if found is None:
            if key not in ("my", "self", "currenttime"):
                names.setdefault(key, name)
            return True
        home, expr = found
        mark = (id(home.ad), key)
        if mark in following:
            return False
        following.add(mark)
        is_complete = bool(expr.problem) or visit(expr.tree, expr, home)
        following.discard(mark)
        return is_complete

    if start.problem or not visit(start.tree, start, start_scope):
        return []
    return [names[key][len("target.") * key.startswith("target.") :] for key in sorted(names)]


@form("unresolved", 1, 2)
def _unresolved(arguments: Arguments, compiler: Compiler) -> Thunk:
    if not isinstance(arguments[0], tree.Name | tree.Select):
        return constant(ERROR)
    dereference = _dereference(arguments[0], compiler)
    read_pattern = compiler.thunk(arguments[1]) if len(arguments) == 2 else None

    def unresolved(scope: Scope) -> Datum:
        expr = dereference(scope)
        if expr is None:
            return UNDEFINED
        names = _unresolved_names(expr, scope.copy())
        if read_pattern is None:
            return ",".join(names)
        pattern = read_pattern(scope)
        if not isinstance(pattern, str) or search(scope, pattern, "", "i") is ERROR:
            return ERROR
        return any(search(scope, f"(*NOTEMPTY){pattern}", name, "i") is True for name in names)

    return unresolved


@form("evalInEachContext", 2)
def _in_each_ad(arguments: Arguments, compiler: Compiler) -> Thunk:
    """The first argument's value inside each ad of the second, as a list."""
    subject, read_ads = compiler.code(arguments[0]), compiler.thunk(arguments[1])
    # A reference stands for the expression that it names, which moves into each ad.
    dereference = _dereference(arguments[0], compiler)

    def in_each(scope: Scope) -> Datum:
        named = dereference(scope)
        ads = read_ads(scope)
        if not isinstance(ads, LazyList):
            return UNDEFINED if ads is UNDEFINED else ERROR
        results: list[Datum] = []
        for ad in ads.values(scope):
            if isinstance(ad, Scope):
                inside = ad.copy()
                inside.fallback = ad.peer
                scope.run.spend(subject.cost)
                results.append(run_expr(named, inside) if named else subject.run(inside))
            else:
                results.append(UNDEFINED if ad is UNDEFINED else ERROR)
        return LazyList.of(results, scope)

    return in_each


@form("countMatches", 2)
def _count_matches(arguments: Arguments, compiler: Compiler) -> Thunk:
    in_each = _in_each_ad(arguments, compiler)

    def count(scope: Scope) -> Datum:
        results = in_each(scope)
        if not isinstance(results, LazyList):
            return 0 if results is UNDEFINED else ERROR
        return sum(truth(result) is True for result in results.values(scope))

    return count
