"""Rounding, powers and chance."""

import math
from collections.abc import Callable
from functools import partial

from scheduler_core.classad.evaluation.operators import divide_integers
from scheduler_core.classad.evaluation.runtime import Datum, LazyList, Scope
from scheduler_core.classad.functions.conversions import as_real
from scheduler_core.classad.functions.registry import builtin
from scheduler_core.classad.values import ERROR, INT_MIN, Special, truncate, wrap


def _rounded(rule: Callable[[float], int], _scope: Scope, value: Datum) -> Datum:
    if type(value) is int:
        return value
    real = as_real(value)
    if isinstance(real, Special):
        return ERROR
    return truncate(rule(real)) if math.isfinite(real) else INT_MIN


builtin("floor", 1)(partial(_rounded, math.floor))
builtin("ceil", 1)(partial(_rounded, math.ceil))
builtin("ceiling", 1)(partial(_rounded, math.ceil))
builtin("round", 1)(partial(_rounded, round))


def _c_pow(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@builtin("pow", 2)
def _pow(_scope: Scope, base: Datum, exponent: Datum) -> Datum:
    real_base, real_exponent = as_real(base), as_real(exponent)
    if isinstance(real_base, Special) or isinstance(real_exponent, Special):
        return ERROR
    power = _c_pow(real_base, real_exponent)
    is_whole = type(base) is int and type(exponent) is int and exponent >= 0
    return truncate(power + 0.5) if is_whole else power


@builtin("quantize", 2)
def _quantize(scope: Scope, value: Datum, step: Datum) -> Datum:
    real = as_real(value)
    if isinstance(real, Special):
        return ERROR
    if isinstance(step, LazyList):
        sizes, step = step.values(scope), 0.0
        for step in sizes:
            size = as_real(step)
            if isinstance(size, Special):
                return ERROR
            if size >= real:
                return step
    real_step = as_real(step)
    if isinstance(real_step, Special):
        return ERROR
    if abs(real_step) <= 1e-8:
        return value
    if type(value) is int and type(step) is int:
        count = divide_integers(wrap(value + step - 1), step)
        return count if isinstance(count, Special) else wrap(count * step)
    ratio = real / real_step
    return (math.copysign(math.ceil(ratio), ratio) if math.isfinite(ratio) else ratio) * real_step


@builtin("random", 0, 1)
def _random(scope: Scope, limit: Datum = 1.0) -> Datum:
    limit = wrap(limit, 32) if type(limit) is int else limit
    if not ((type(limit) is int or type(limit) is float) and limit > 0):
        return ERROR
    scope.run.draws = scope.run.draws or []
    scope.run.draws.append(draw := scope.run.context.random())
    return int(draw * limit) if type(limit) is int else draw * limit
