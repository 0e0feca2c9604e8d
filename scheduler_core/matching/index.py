"""Judging a condition against every slot at once.

A condition is split at `&&` and `||`, through references. Each clause is then evaluated against
one slot while we watch which attributes it reads. Every slot that agrees on those attributes must
give the same answer, and so must every job that agrees on what was read of the job. That holds
however the clause finds its attributes (`eval`, fall-through, cycles), so grouping is exact.
Where slots each have an expression of their own, those of one shape are split together.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import count, islice

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, Value, evaluate
from scheduler_core.classad.bulk_lookup import texts_across
from scheduler_core.classad.evaluation.runtime import NO_AD
from scheduler_core.classad.stack import budget_errors, may_recurse
from scheduler_core.classad.values import fold
from scheduler_core.matching.ad_proxies import EVERYTHING, ChangedAds, ReadTracker
from scheduler_core.matching.clause_split import (
    Compared,
    Family,
    Joined,
    Shape,
    Unlike,
    family_of,
    shape_of,
)
from scheduler_core.matching.column_scan import ColumnScan
from scheduler_core.matching.job_query import JobQuery
from scheduler_core.matching.match import REQUIREMENTS, Side
from scheduler_core.matching.slot_column import MIRRORED, SlotColumn
from scheduler_core.matching.slot_sets import (
    Verdicts,
    conjunction,
    disjunction,
    first,
    kind_of,
    members,
)
from scheduler_core.support.cancel import cancellable, checkpoint

_SCOPE_NAMES = ("my", "self", "target", "other")
_MAX_REMEMBERED = 40_000
_MAX_FOLLOWED = 50
_EVALUATIONS_BETWEEN_PAUSES = 32
# Where so many evaluations answer for few slots each, the next slots are swept.
_GROUPS_TRIED, _SMALLEST_USEFUL_GROUP, _SWEPT_AT_ONCE = 24, 5, 2_500

#: For each set of the job's keys that was read: by their texts, the answer and the slots' keys.
_Answers = dict[tuple[str, ...], dict[tuple[str | None, ...], tuple[Verdicts, frozenset[str]]]]
_Part = Expr | Joined | Compared | Unlike


class SlotIndex:
    """Slots that do not change, at one moment. Sets of them are ints: see `bits`."""

    def __init__(self, slots: Sequence[ClassAd], context: Context) -> None:
        self.slots = slots
        self.context = context
        self.everything = (1 << len(slots)) - 1
        self._columns: dict[str, SlotColumn] = {}
        self._families: dict[SlotColumn, Family] = {}
        #: Another index, and the only keys in which its slots differ from these.
        self._origin: tuple[SlotIndex, Collection[str]] | None = None
        self._answers: dict[tuple[object, Side, int], _Answers] = {}
        self._remembered = 0

    @cached_property
    def _scopes_are_plain(self) -> bool:
        return not any(self.defining(name) for name in _SCOPE_NAMES)

    def varied(self, change: Callable[[ClassAd], ClassAd], names: Iterable[str]) -> "SlotIndex":
        """An index of the same slots after a change, which touches only these attributes."""
        index = SlotIndex(ChangedAds(self.slots, change), self.context)
        index._origin, index._families = (self, set(map(fold, names))), self._families
        return index

    def at(self, context: Context) -> "SlotIndex":
        """The same slots at another moment."""
        twin = copy(self)
        twin.context, twin._answers, twin._remembered = context, {}, 0
        return twin

    def column(self, name: str) -> SlotColumn:
        key = fold(name)
        if key not in self._columns:
            self._columns[key] = self._column(key)
        return self._columns[key]

    def _column(self, key: str) -> SlotColumn:
        if self._origin is None:
            return SlotColumn(texts_across(self.slots, key))
        origin, changed = self._origin
        if key in changed and (texts := texts_across(self.slots, key)) != texts_across(
            origin.slots, key
        ):
            return SlotColumn(texts)
        return origin.column(key)

    def defining(self, name: str) -> int:
        return self.everything & ~self.column(name).absent

    def matching(self, job: ClassAd) -> int:
        """The slots where both sides' Requirements hold."""
        wanted = self.verdicts(REQUIREMENTS, job, Side.JOB).true
        return wanted and wanted & self.verdicts(REQUIREMENTS, job, Side.SLOT).true

    def verdicts(self, expr: Expr, job: ClassAd, side: Side, among: int | None = None) -> Verdicts:
        """`expr` for each slot, with the ad of `side` as MY and the other as TARGET."""
        slots = self.everything if among is None else among
        return self._ask(expr, JobQuery(ReadTracker(job), side), slots)

    def significant_keys(self, job: ClassAd) -> tuple[str, ...] | None:
        """What both sides' clauses read of `job`; None if no other job can share its answers."""
        watched = ReadTracker(job)
        for side in Side:
            self._ask(REQUIREMENTS, JobQuery(watched, side), self.everything)
        return None if EVERYTHING in watched.keys else tuple(sorted(watched.keys))

    def values(
        self, expr: Expr, job: ClassAd, side: Side, among: int | None = None
    ) -> Iterator[tuple["Value | None", int]]:
        """The values of `expr`, each with some slots that give it; None if out of budget."""
        slots = self.everything if among is None else among
        return self._values(expr, JobQuery(ReadTracker(job), side), slots)

    @may_recurse
    def _ask(self, expr: Expr, question: JobQuery, among: int) -> Verdicts:
        checkpoint()
        if not among:
            return Verdicts()
        if self._has_plain_scopes(question):
            overflow = budget_errors()
            try:
                return self._judge(expr, question, among)
            except overflow:
                pass  # Splitting takes more stack than evaluating does.
        return self._evaluate(expr, question, among)

    def _has_plain_scopes(self, question: JobQuery) -> bool:
        return self._scopes_are_plain and not any(map(question.job.lookup, _SCOPE_NAMES))

    def _judge(self, part: _Part, question: JobQuery, among: int) -> Verdicts:
        """As `_work_out`, but remembering the answer for like jobs."""
        if part is REQUIREMENTS and question.side is Side.JOB:
            # Its body is remembered, and searching the answers for all bodies would take longer.
            return self._work_out(part, question, among)
        texts = question.job.ad.texts
        subject = part.text if type(part) is Expr else part
        slots = 0 if among == self.everything else among  # a long int is slow to hash
        answers = self._answers.setdefault((subject, question.side, slots), {})
        for keys, known in tuple(answers.items()):
            if (answer := known.get(texts(keys))) is not None:
                question.job.keys.update(keys)
                question.slot_keys.update(answer[1])
                return answer[0]

        inner = question.fresh()
        verdicts = self._work_out(part, inner, among)
        question.job.keys.update(inner.job.keys)
        question.slot_keys.update(inner.slot_keys)
        if self._remembered > _MAX_REMEMBERED:
            self._answers, self._remembered = {}, 0
        elif EVERYTHING not in inner.job.keys:
            keys = tuple(sorted(inner.job.keys))
            answer = (verdicts, frozenset(inner.slot_keys))
            answers.setdefault(keys, {})[texts(keys)] = answer
            self._remembered += 1
        return verdicts

    def _work_out(self, part: _Part, question: JobQuery, among: int) -> Verdicts:
        checkpoint()
        if not isinstance(part, Expr):
            return self._work_out_many(part, question, among)
        shape = shape_of(part)
        verdicts = Verdicts()
        if not all(question.stays_at_home(*mover) for mover in shape.scope_movers):
            return self._evaluate(part, question, among)
        if shape.reference:
            verdicts = self._follow(*shape.reference, question, among)
        elif shape.is_logical:
            combine = conjunction if shape.operators[0] == "&&" else disjunction
            return combine([self._judge(each, question, among) for each in shape.operands], among)
        elif shape.is_comparison:
            verdicts = self._compare(shape, question, among)
        left = among ^ verdicts.judged
        return verdicts.merged(self._evaluate(part, question, left)) if left else verdicts

    def _work_out_many(
        self, part: Joined | Compared | Unlike, question: JobQuery, among: int
    ) -> Verdicts:
        """For slots that each have an expression of their own."""
        if isinstance(part, Joined):
            combine = conjunction if part.operator == "&&" else disjunction
            return combine(
                [self._judge_all(each, question, among) for each in part.operands], among
            )
        verdicts = Verdicts()
        if isinstance(part, Compared):
            for value, alike in self._values(part.other, question, among):
                verdicts = verdicts.merged(part.constants.compare(part.sign, value).among(alike))
            part = part.members
        kinds, left = list(verdicts), among ^ verdicts.judged
        for expr, slots in cancellable(part.members, _EVALUATIONS_BETWEEN_PAUSES) if left else ():
            for value, alike in self._values(expr, question, slots & left):
                kinds[kind_of(value)] |= alike
        return Verdicts(*kinds)

    def _judge_all(self, family: Family, question: JobQuery, among: int) -> Verdicts:
        verdicts = Verdicts()
        for part, slots in family:
            if slots := slots & among:
                verdicts = self._judge(part, question, slots).merged(verdicts)
        return verdicts

    def _follow(self, scope: str, key: str, question: JobQuery, among: int) -> Verdicts:
        """A reference to an attribute of MY, for the slots where it can be split further."""
        if scope == "target" or key in question.following:
            return Verdicts()
        if len(question.following) > _MAX_FOLLOWED:
            return Verdicts()
        family: Family
        if question.side is Side.JOB:
            body = question.job.ad.lookup(key)
            family = [] if body is None else [(body, among)]
        elif (column := self.column(key)) in self._families:
            family = self._families[column]
        else:
            family = self._families[column] = family_of(column)
        inner = question.fresh((key,))
        verdicts = self._judge_all(family, inner, among)
        # In a cycle, the value depends on where the evaluation began.
        is_cycle = key in inner.own_keys
        question.job.keys.update(inner.job.keys)
        question.slot_keys.update(inner.slot_keys)
        question.own_keys.add(key)
        return Verdicts() if is_cycle else verdicts

    def _compare(self, shape: Shape, question: JobQuery, among: int) -> Verdicts:
        """A slot's attribute against a value that is the same for all slots."""
        sign, (left, right) = shape.operators[0], shape.operands
        for attribute, other, oriented in ((left, right, sign), (right, left, MIRRORED[sign])):
            reference = shape_of(attribute).reference
            if reference and (key := question.slot_key(*reference)) is not None:
                value, alike = self._first_value(other, question, among)
                if alike == among:
                    question.slot_keys.add(key)
                    return self.column(key).compare(oriented, value).among(among)
        return Verdicts()

    def _first_value(self, expr: Expr, question: JobQuery, among: int) -> tuple[object, int]:
        """The first of `_values`. Mostly that is a literal, here or in the job's ad."""
        found: Expr | None = expr
        scope, key = shape_of(expr).reference or (None, "")
        if scope in (("", "my") if question.side is Side.JOB else ("target",)):
            found = question.job.lookup(key)
        if found is not None and found.literal is not None:
            return found.literal, among
        return next(self._values(expr, question, among))

    def _evaluate(self, expr: Expr, question: JobQuery, among: int) -> Verdicts:
        kinds, swept, sweep = [0] * len(Verdicts._fields), Verdicts(), None
        while before := among:
            for value, slots in islice(self._values(expr, question, among), _GROUPS_TRIED):
                kinds[kind_of(value)] |= slots
                among ^= slots
            differ = among and (before ^ among).bit_count() < _GROUPS_TRIED * _SMALLEST_USEFUL_GROUP
            if differ and self._has_plain_scopes(question):
                sweep = sweep or ColumnScan(expr, question, self.column, self.context)
                swept = swept.merged(sweep.verdicts(self.slots, members(among)[:_SWEPT_AT_ONCE]))
                among &= ~swept.judged
        return Verdicts(*kinds).merged(swept)

    def _values(
        self, expr: Expr, question: JobQuery, among: int
    ) -> Iterator[tuple["Value | None", int]]:
        slot = ReadTracker(NO_AD)
        my, target, context = question.setting(slot, self.context)
        for turn in count(1):
            if not among:
                return
            if not turn % _EVALUATIONS_BETWEEN_PAUSES:
                checkpoint()
            index = first(among)
            slot.ad, slot.keys = self.slots[index], set()
            try:
                value: Value | None = evaluate(expr, my, target, context)
            except BudgetExceeded:
                value = None
            alike = 1 << index if EVERYTHING in slot.keys else among
            for key in slot.keys:
                if alike.bit_length() > index + 1:
                    alike &= (self._columns.get(key) or self.column(key)).like(index)
            question.slot_keys |= slot.keys
            yield value, alike
            among ^= alike
