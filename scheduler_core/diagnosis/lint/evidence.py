"""What a pool adds to a check: real names and values, and the proof that an edit mends a clause."""

from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from scheduler_core.classad import ERROR, Trace, to_text
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clause_failure import MAX_STEPS, ClauseFailure, StepAndParent
from scheduler_core.diagnosis.findings import Rule
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.diagnosis.wording import abbreviate

# Checks that try many edits are run only on a clause of at most this many steps.
_SHORT_CLAUSE = 300


class Symptom(Enum):
    """The steps of a failing clause at which a check is run. An earlier symptom is blamed first."""

    NO_VALUE = auto()
    UNDEFINED_NAME = auto()
    ANY_STEP = auto()
    FAILED_COMPARISON = auto()
    STRING_AS_CONDITION = auto()
    SHORT_CLAUSE = auto()
    FAILED_BOUND = auto()
    ERROR_VALUE = auto()
    ANY_CLAUSE = auto()


def steps_by_symptom(failure: ClauseFailure) -> dict[Symptom, list[StepAndParent]]:
    steps = failure.steps
    is_short = len(steps) <= _SHORT_CLAUSE
    strings = [(step, up) for step, up in steps if isinstance(step.value, str)]
    conditions = [(step, up) for step, up in strings if not up or up.operator in ("&&", "||")]
    return {
        Symptom.NO_VALUE: [(step, up) for step, up in steps if _has_no_value(step)],
        Symptom.UNDEFINED_NAME: failure.undefined_names,
        Symptom.ANY_STEP: steps[:MAX_STEPS],
        Symptom.FAILED_COMPARISON: failure.failed_comparisons,
        Symptom.STRING_AS_CONDITION: conditions,
        Symptom.SHORT_CLAUSE: steps[:1] if is_short else [],
        Symptom.FAILED_BOUND: failure.failed_comparisons if is_short else [],
        Symptom.ERROR_VALUE: [(step, up) for step, up in steps if step.value is ERROR],
        Symptom.ANY_CLAUSE: steps[:1],
    }


def _has_no_value(step: Trace) -> bool:
    return step.closes_cycle or bool(step.definition and step.definition.expr.problem)


class PoolEvidence(NamedTuple):
    """A step in the evaluation of a clause that fails on a pool's slots."""

    failure: ClauseFailure
    step: Trace
    parent: Trace | None
    symptom: Symptom

    @property
    def operands(self) -> list[tuple[Trace, Trace]]:
        """The two operands or arguments, as one pair, if the step has two and is not true."""
        children = self.step.children
        return [*pairwise(children)] if len(children) == 2 and self.step.value is not True else []

    def operand(self, node: tree.Node) -> Trace:
        return next(child for child in self.step.children if child.node is node)

    @property
    def attribute(self) -> str:
        """The attribute in whose text the step stands; the policy's name for the clause's own."""
        failure, source = self.failure, self.step.source
        names = failure.mentions.everything if source != failure.clause.expr else []
        ads = (failure.job, failure.slot)
        found = (name for name in names for ad in ads if ad.get(name) == source)
        return next(found, failure.clause.policy)

    def described(self, step: Trace) -> str:
        """An operand as it stands in a sentence."""
        if step.definition and (supplier := self.failure.supplier(step)):
            return f"the {supplier.value}'s {step.definition.name}"
        return abbreviate(step.text, 40)

    def if_mended(self, rule: Rule, meant: str, problem: str, is_guess: bool = False) -> Mistakes:
        """The mistake, if the clause would hold with `meant` in place of the step."""
        if self.failure.would_hold_with(self.step, meant):
            yield self.mistake(rule, meant, problem, is_guess)

    def mistake(self, rule: Rule, meant: str, problem: str, is_guess: bool = False) -> Mistake:
        failure, step = self.failure, self.step
        # A name or a word says too little alone, so its whole clause is quoted.
        is_word = not step.children or meant == to_text(step.text)
        label = abbreviate(failure.clause.expr if is_word else step.text, 80)
        edits, change = failure.rewrite(step, meant), abbreviate(meant, keep_scopes=True)
        return Mistake(rule, problem, (), edits, change, is_guess, label=label)
