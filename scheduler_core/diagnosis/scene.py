"""One clause failing on some slots, with what both sides' ads say about it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from scheduler_core.classad import (
    UNDEFINED,
    BudgetExceeded,
    ClassAd,
    Expr,
    Trace,
    Value,
    evaluate,
    trace,
    tree,
)
from scheduler_core.diagnosis.clauses import Clause
from scheduler_core.diagnosis.mentions import Mentions, direct, mentions
from scheduler_core.diagnosis.survey import Survey
from scheduler_core.diagnosis.wording import listed, setting, spread
from scheduler_core.matching import Side, first

Edits = tuple[tuple[str, Expr], ...]
_NOT_WORTH_TELLING = ("mycurrenttime", "currenttime")
_MAX_TRACED_KINDS = 24


@dataclass(frozen=True)
class Scene:
    survey: Survey
    job: ClassAd
    clause: Clause
    #: The slots in question. The clause fails on all of them.
    slots: int

    @cached_property
    def witness(self) -> int:
        """The most telling slot: an error says more than false, and false than undefined."""
        clause = self.clause
        verdicts = self.survey.when_empty.verdicts(
            clause.expr, self.job, clause.side, clause.applies
        )
        kinds = (verdicts.error, verdicts.false, verdicts.undefined, self.slots)
        return 1 << first(next(kind & self.slots for kind in kinds if kind & self.slots))

    @property
    def slot(self) -> ClassAd:
        return self.survey.when_empty.slots[first(self.witness)]

    @cached_property
    def mentions(self) -> Mentions:
        return self.clause.mentions(self.job, self.slot)

    @cached_property
    def steps(self) -> list[tuple[Trace, Trace | None]]:
        """Each step of the evaluation on the witness, with its parent."""
        return self._steps_on(self.slot)

    def _steps_on(self, slot: ClassAd) -> list[tuple[Trace, Trace | None]]:
        ads = (self.job, slot) if self.clause.side is Side.JOB else (slot, self.job)
        try:
            root = trace(self.clause.expr, *ads, self.survey.snapshot.context)
        except BudgetExceeded:
            return []
        return [(root, None), *((child, step) for step in root.walk() for child in step.children)]

    def side_of(self, step: Trace) -> Side:
        return self.clause.side.other if step.in_target else self.clause.side

    def supplier(self, step: Trace) -> Side | None:
        """Whose attribute a reference found."""
        if step.definition is None:
            return None
        return self.clause.side.other if step.definition.in_target else self.clause.side

    def rewrite(self, step: Trace, text: str, node: tree.Node | None = None) -> Edits:
        """The job's edit that puts `text` in place of a step; none if the step is the slot's."""
        node = node or step.node
        if step.source == self.clause.expr:
            if self.clause.side is Side.SLOT or not self.clause.path:
                return ()
            name, start = self.clause.path[-1], self.clause.start
        else:
            named = (
                name for name in self.mentions.of(Side.JOB) if self.job.get(name) == step.source
            )
            name, start = next(named, ""), 0
        if not name:
            return ()
        old = self.job[name].text
        new = old[: start + node.start] + text + old[start + node.end :]
        return ((self.job.spelling(name), Expr(new)),)

    def replace_value(self, step: Trace, text: str) -> Edits:
        """The job's edit that gives an operand another value, at the place where it comes from."""
        if isinstance(step.node, tree.Constant):
            return self.rewrite(step, text)
        if step.definition and self.supplier(step) is Side.JOB and not step.definition.in_nested_ad:
            return ((step.definition.name, Expr(text)),)
        return ()

    def is_mended_by(self, edits: Edits) -> bool:
        """Whether the clause holds on one of the slots after these edits."""
        if not edits:
            return False
        edited, clause = self.job.updated(dict(edits)), self.clause
        expr = clause.expr
        if clause.side is Side.JOB and clause.path:
            old, new = self.job[clause.path[-1]].text, edited[clause.path[-1]].text
            expr = Expr(new[clause.start : clause.start + len(expr.text) + len(new) - len(old)])
        verdicts = self.survey.when_calm.verdicts(expr, edited, clause.side, clause.applies)
        return bool(verdicts.true & self.slots)

    def offered(self, name: str) -> list[tuple[Value, int]]:
        """The values that the slots in question give an attribute, with how many give each."""
        counts: list[tuple[Value, int]] = []
        for expr, slots in self.survey.when_empty.column(name).groups.items():
            if slots & self.slots and (expr is None or expr.literal is not None):
                value = UNDEFINED if expr is None or expr.literal is None else expr.literal
                counts.append((value, (slots & self.slots).bit_count()))
        return counts

    @cached_property
    def nested_values(self) -> dict[str, list[tuple[Value, int]]]:
        """What the clause read inside the slots' nested ads, such as each GPU's Capability."""
        is_nested = any(step.definition and step.definition.in_nested_ad for step, _ in self.steps)
        if not is_nested and not self.mentions.operations & {"countmatches", "evalineachcontext"}:
            return {}
        found: dict[str, Counter[str]] = {}
        kinds = self.survey.when_empty.values(
            self.clause.expr, self.job, self.clause.side, self.slots
        )
        for _, slots in islice(kinds, _MAX_TRACED_KINDS):
            for step, _ in self._steps_on(self.survey.when_empty.slots[first(slots)]):
                if step.definition and step.definition.in_nested_ad and not step.children:
                    found.setdefault(step.definition.name, Counter())[
                        step.definition.expr.text
                    ] += 1
        return {
            name: [(evaluate(Expr(text)), count) for text, count in texts.items()]
            for name, texts in found.items()
        }

    def job_value(self, name: str) -> Value:
        try:
            return evaluate(Expr(f"MY.'{name}'"), self.job, self.slot, self.survey.snapshot.context)
        except BudgetExceeded:
            return UNDEFINED

    def facts(self, slots_phrase: str = "") -> str:
        """Both sides' values, such as "the job has X = 1 and slots have Y of at most 2"."""
        job_facts, slot_facts = listed(self._job_facts()), listed(self._slot_facts())
        slots_phrase = slots_phrase or (
            "slots have" if self.slots.bit_count() > 1 else "the slot has"
        )
        parts = [
            job_facts and f"the job has {job_facts}",
            slot_facts and f"{slots_phrase} {slot_facts}",
        ]
        return " and ".join(filter(None, parts)) or "that is not true"

    def plain_facts(self) -> str:
        """What the slots offer, whichever end of it the clause wants."""
        names = self.mentions.of(Side.SLOT)
        return "slots have " + listed(
            spread(name, self.offered(name), self.survey.now) for name in names
        )

    def _job_facts(self) -> Iterator[str]:
        named = {name.lower() for _, name in direct(self.clause.expr)[0]}
        for key, name in self.mentions.names[Side.JOB].items():
            expr, value = self.job.lookup(key), self.job_value(name)
            is_plain = expr is None or expr.literal is not None
            is_amount = key in named and type(value) in (int, float, str, tuple)
            is_slots = (
                expr is None and self.clause.side is Side.SLOT and key in self.survey.slot_names
            )
            if (is_plain or is_amount) and key not in _NOT_WORTH_TELLING and not is_slots:
                yield setting(name, value, self.survey.now)

    def _slot_facts(self) -> Iterator[str]:
        nested = {name.lower(): counts for name, counts in self.nested_values.items()}
        for key, name in self.mentions.names[Side.SLOT].items():
            counts = nested.get(key) or self.offered(name)
            expr = self.slot.lookup(key)
            is_told = expr is None or expr.literal is not None
            if counts and is_told and key not in _NOT_WORTH_TELLING:
                end = self._end_that_matters(key) if self.slots.bit_count() > 1 else ""
                yield spread(name, counts, self.survey.now, end)

    def _end_that_matters(self, key: str) -> str:
        """Whether a "high" or a "low" value of a slot's attribute is what the clause wants."""
        for step, _ in self.steps:
            if step.operator in ("<", "<=", ">", ">=") and len(step.children) == 2:
                for position, operand in enumerate(step.children):
                    read = mentions(Expr(operand.text), self.side_of(operand), self.job, self.slot)
                    is_simple = not read.operations & {"-", "/", "countmatches"}
                    if key in read.names[Side.SLOT] and is_simple:
                        return "high" if (step.operator[0] == ">") == (position == 0) else "low"
        return ""
