"""The checks, with a module for each family of mistakes and one check for each kind.

To add a check of expressions, declare its `Rule` in the module that fits, and mark a function with
`@check()`. The checks of policy, timers and schedules read several attributes at once, so they are
called by name, from `ads.py` or from the linter of the file that they apply to.
"""

from collections.abc import Callable
from typing import NamedTuple

from scheduler_core.diagnosis.lint.evidence import PoolEvidence, Symptom
from scheduler_core.diagnosis.lint.expression import LintedExpr
from scheduler_core.diagnosis.lint.mistake import Mistakes

_Run = Callable[[LintedExpr], Mistakes]
_RunInPool = Callable[[PoolEvidence], Mistakes]


class Check(NamedTuple):
    run: _Run
    #: The steps of a failing clause at which `why` also runs the check, with `evidence`.
    symptoms: tuple[Symptom, ...]
    #: Whether the check also applies to an attribute that is a plain value.
    on_literals: bool = False
    #: Whether the other checks of a step are tried before this one.
    is_last_resort: bool = False
    needs_pool: bool = False


def check(
    *symptoms: Symptom, on_literals: bool = False, is_last_resort: bool = False
) -> Callable[[_Run], Check]:
    return lambda run: Check(run, symptoms, on_literals, is_last_resort)


def pool_check(symptom: Symptom, *, is_last_resort: bool = False) -> Callable[[_RunInPool], Check]:
    """Mark the check of a mistake that only a pool's names or values can show."""
    return lambda run: Check(
        lambda linted: run(linted.evidence) if linted.evidence else iter(()),
        (symptom,),
        is_last_resort=is_last_resort,
        needs_pool=True,
    )
