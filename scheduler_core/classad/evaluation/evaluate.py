"""Evaluate an expression against one ad or two."""

from scheduler_core.classad.ad import NO_AD, ClassAd, Readable, Value
from scheduler_core.classad.evaluation.compiler import run_expr
from scheduler_core.classad.evaluation.runtime import Context, Datum, Evaluation, LazyList, Scope
from scheduler_core.classad.evaluation.tracing import Trace
from scheduler_core.classad.expr import Expr, parse
from scheduler_core.classad.limits import MAX_NESTING, TOO_DEEP, BudgetExceeded
from scheduler_core.classad.stack import budget_errors, may_recurse, raise_limit
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import AbsTime, RelTime, Special, truth

_Ad = Readable | None
_COMPOUND = (LazyList, Scope)
_TYPE_NAMES = {
    bool: "boolean", int: "integer", float: "real", str: "string", tuple: "list",
    ClassAd: "classad", AbsTime: "abstime", RelTime: "reltime",
}  # fmt: skip


@may_recurse
def evaluate(
    expr: Expr | str, my: _Ad = None, target: _Ad = None, context: Context | None = None
) -> Value:
    """The value of `expr`. Raises BudgetExceeded, and ClassAdSyntaxError for bad text."""
    scope = outermost_scope(my, target, context)
    try:
        datum = run_expr(parse(expr) if isinstance(expr, str) else expr, scope)
        return finished(datum) if type(datum) in _COMPOUND else datum  # type: ignore[return-value]
    except RecursionError:
        if scope.run.draws and raise_limit():
            return evaluate(expr, my, target, scope.run.repeating_draws())
        raise
    finally:
        # The two scopes refer to each other; parting them spares the garbage collector.
        scope.peer = scope.fallback = None


@may_recurse
def trace(
    expr: Expr | str, my: _Ad = None, target: _Ad = None, context: Context | None = None
) -> Trace:
    """Evaluate `expr`, and record the value of every sub-expression that is reached."""
    source = parse(expr) if isinstance(expr, str) else expr
    scope = outermost_scope(my, target, context)
    holder = scope.run.tracing = Trace(tree.Node(0, 0), source, in_target=False)
    try:
        run_expr(source, scope)
        scope.run.tracing = None
        root, *inner_steps = holder.children[0].walk()
        root.value, too_costly = finished(root._datum), budget_errors()
        for step in inner_steps:
            try:
                step.value = finished(step._datum)
            except too_costly:
                # The evaluation never read this list's items, so their cost must not fail it.
                step.value = ()
                scope.run.depth = scope.run.list_depth = 0
    except RecursionError:
        if scope.run.draws and raise_limit():
            return trace(expr, my, target, scope.run.repeating_draws())
        raise
    return root


def holds(expr: Expr, my: _Ad = None, target: _Ad = None, context: Context | None = None) -> bool:
    """Whether `expr` is true or a number other than zero. Raises BudgetExceeded."""
    return truth(evaluate(expr, my, target, context)) is True


def type_name(value: Value) -> str:
    return value.value if isinstance(value, Special) else _TYPE_NAMES[type(value)]


def outermost_scope(my: _Ad, target: _Ad, context: Context | None) -> Scope:
    context = context or Context()
    run = Evaluation(context, context.max_steps)
    scope = Scope(NO_AD if my is None else my, run)
    if target is not None:
        other = scope.peer = scope.fallback = Scope(target, run, True)
        other.peer = other.fallback = scope
    return scope


def finished(datum: Datum, depth: int = 0) -> Value:
    if isinstance(datum, Scope):
        return datum.ad.whole()
    if not isinstance(datum, LazyList):
        return datum
    if depth > MAX_NESTING:
        raise BudgetExceeded(TOO_DEEP)
    return tuple([finished(item, depth + 1) for item in datum.values(datum.home)])
