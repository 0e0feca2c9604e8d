"""Judging a condition against every slot at once.

A condition is split at `&&` and `||`, through references. Each clause is then evaluated against
one slot while we watch which attributes it reads. Every slot that agrees on those attributes must
give the same answer, and so must every job that agrees on what was read of the job. That holds
however the clause finds its attributes (`eval`, fall-through, cycles), so grouping is exact.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, Value, evaluate, tree
from scheduler_core.classad.ad import texts_across
from scheduler_core.classad.values import fold
from scheduler_core.matching.bits import Verdicts, conjunction, disjunction, first
from scheduler_core.matching.column import MIRRORED, Column
from scheduler_core.matching.pairs import REQUIREMENTS, Side

#: Read by a clause that looked at a whole ad, or at chance: no other ad can share its answer.
_EVERYTHING = "*"
_SCOPE_NAMES = ("my", "self", "target", "other")
# Names that mean something where the job lacks them, and so never fall through to the slot.
_BUILT_IN = ("currenttime", "parent", "root", "toplevel")
_SCOPE_MOVERS = ("countmatches", "evalineachcontext", "unresolved")
_MAX_REMEMBERED = 100_000
_MAX_FOLLOWED = 50


@dataclass(slots=True)
class _Watched:
    """Stands in for an ad, and notes what is read of it."""

    ad: ClassAd
    keys: set[str] = field(default_factory=set)

    def lookup(self, key: str, /) -> Expr | None:
        self.keys.add(key)
        return self.ad.lookup(key)

    def whole(self) -> ClassAd:
        self.keys.add(_EVERYTHING)
        return self.ad


@dataclass(slots=True)
class _Question:
    """One job against the slots, with all that has been read so far in answering."""

    job: _Watched
    side: Side
    slot_keys: set[str] = field(default_factory=set)
    following: tuple[str, ...] = ()

    def fresh(self, following: tuple[str, ...] = ()) -> "_Question":
        return _Question(_Watched(self.job.ad), self.side, set(), self.following + following)

    def stays_at_home(self, scope: str, name: str) -> bool:
        """Whether a reference is sure to be found in MY, whichever the slot."""
        return self.side is Side.JOB and scope != "target" and bool(self.job.lookup(fold(name)))

    @property
    def own_keys(self) -> set[str]:
        return self.job.keys if self.side is Side.JOB else self.slot_keys


@dataclass(frozen=True, slots=True)
class _Shape:
    """The outermost operator of an expression, with its operands."""

    operators: tuple[str, ...] = ()
    operands: tuple[Expr, ...] = ()
    #: If the expression is a reference: its scope and its name in lower case.
    reference: tuple[str, str] | None = None
    #: The references that calls before the last operand look up. HTCondor evaluates the rest of an
    #: expression in the ad where such a search ended, so the operands may not be independent.
    scope_movers: tuple[tuple[str, str], ...] = ()


@lru_cache(maxsize=65_536)
def _shape(expr: Expr) -> _Shape:
    if expr.problem:
        return _Shape()
    node = tree.bare(expr.tree)
    if reference := tree.reference(node):
        return _Shape(reference=(reference[0], fold(reference[1])))
    if not isinstance(node, tree.Chain):
        return _Shape()
    is_logical = node.operators[0] in ("&&", "||")
    parts = tree.operands_of(node, node.operators[0]) if is_logical else node.operands
    operands = tuple(Expr(expr.text[part.start : part.end]) for part in parts)
    movers = (
        tree.reference(call.arguments[0]) or ("target", "")
        for part in parts[:-1]
        for call in tree.walk(part)
        if isinstance(call, tree.Call) and call.name.lower() in _SCOPE_MOVERS and call.arguments
        if isinstance(call.arguments[0], tree.Name | tree.Select)
    )
    return _Shape(node.operators, operands, scope_movers=tuple(movers))


_Answers = dict[tuple[str, ...], dict[tuple[Expr | None, ...], tuple[Verdicts, frozenset[str]]]]


class SlotIndex:
    """Slots that do not change, at one moment. Sets of them are ints: see `bits`."""

    def __init__(self, slots: Sequence[ClassAd], context: Context) -> None:
        self.slots = slots
        self.context = context
        self.everything = (1 << len(slots)) - 1
        self._columns: dict[str, Column] = {}
        self._answers: dict[tuple[Expr, Side, int], _Answers] = {}
        self._remembered = 0
        self._scopes_are_plain = not any(self.defining(name) for name in _SCOPE_NAMES)

    def at(self, context: Context) -> "SlotIndex":
        """The same slots at another moment."""
        twin = copy(self)
        twin.context, twin._answers, twin._remembered = context, {}, 0
        return twin

    def column(self, name: str) -> Column:
        key = fold(name)
        if key not in self._columns:
            self._columns[key] = Column(texts_across(self.slots, key))
        return self._columns[key]

    def defining(self, name: str) -> int:
        return self.everything & ~self.column(name).groups.get(None, 0)

    def matching(self, job: ClassAd) -> int:
        """The slots where both sides' Requirements hold."""
        wanted = self.verdicts(REQUIREMENTS, job, Side.JOB).true
        return wanted and wanted & self.verdicts(REQUIREMENTS, job, Side.SLOT).true

    def verdicts(self, expr: Expr, job: ClassAd, side: Side, among: int | None = None) -> Verdicts:
        """`expr` for each slot, with the ad of `side` as MY and the other as TARGET."""
        slots = self.everything if among is None else among
        return self._ask(expr, _Question(_Watched(job), side), slots)

    def significant_keys(self, job: ClassAd) -> tuple[str, ...] | None:
        """What both sides' clauses read of `job`; None if no other job can share its answers."""
        watched = _Watched(job)
        for side in Side:
            self._ask(REQUIREMENTS, _Question(watched, side), self.everything)
        return None if _EVERYTHING in watched.keys else tuple(sorted(watched.keys))

    def values(
        self, expr: Expr, job: ClassAd, side: Side, among: int | None = None
    ) -> Iterator[tuple["Value | None", int]]:
        """The values of `expr`, each with some slots that give it; None if out of budget."""
        slots = self.everything if among is None else among
        return self._values(expr, _Question(_Watched(job), side), slots)

    def _ask(self, expr: Expr, question: _Question, among: int) -> Verdicts:
        if not among:
            return Verdicts()
        if self._scopes_are_plain and not any(map(question.job.lookup, _SCOPE_NAMES)):
            return self._judge(expr, question, among)
        return self._evaluate(expr, question, among)

    def _judge(self, expr: Expr, question: _Question, among: int) -> Verdicts:
        """As `_work_out`, but remembering the answer for like jobs."""
        lookup = question.job.ad.lookup
        answers = self._answers.setdefault((expr, question.side, among), {})
        for keys, known in tuple(answers.items()):
            if (answer := known.get(tuple(map(lookup, keys)))) is not None:
                question.job.keys.update(keys)
                question.slot_keys.update(answer[1])
                return answer[0]

        inner = question.fresh()
        verdicts = self._work_out(expr, inner, among)
        question.job.keys.update(inner.job.keys)
        question.slot_keys.update(inner.slot_keys)
        if self._remembered > _MAX_REMEMBERED:
            self._answers, self._remembered = {}, 0
        elif _EVERYTHING not in inner.job.keys:
            keys = tuple(sorted(inner.job.keys))
            answer = (verdicts, frozenset(inner.slot_keys))
            answers.setdefault(keys, {})[tuple(map(lookup, keys))] = answer
            self._remembered += 1
        return verdicts

    def _work_out(self, expr: Expr, question: _Question, among: int) -> Verdicts:
        shape = _shape(expr)
        verdicts = Verdicts()
        if not all(question.stays_at_home(*mover) for mover in shape.scope_movers):
            return self._evaluate(expr, question, among)
        if shape.reference:
            verdicts = self._follow(*shape.reference, question, among)
        elif shape.operators and shape.operators[0] in ("&&", "||"):
            combine = conjunction if shape.operators[0] == "&&" else disjunction
            return combine([self._judge(part, question, among) for part in shape.operands], among)
        elif len(shape.operators) == 1 and shape.operators[0] in MIRRORED:
            verdicts = self._compare(shape, question, among)
        left = among & ~sum(verdicts)
        return verdicts.merged(self._evaluate(expr, question, left)) if left else verdicts

    def _follow(self, scope: str, key: str, question: _Question, among: int) -> Verdicts:
        """A reference to an attribute of MY, for the slots where it can be split further."""
        if scope == "target" or key in question.following:
            return Verdicts()
        if len(question.following) > _MAX_FOLLOWED:
            return Verdicts()
        if question.side is Side.JOB:
            groups = {question.job.ad.lookup(key): among}
        else:
            groups = self.column(key).groups
        inner, verdicts = question.fresh((key,)), Verdicts()
        for body, slots in groups.items():
            if body is not None and slots & among:
                verdicts = verdicts.merged(self._judge(body, inner, slots & among))
        # In a cycle, the value depends on where the evaluation began.
        is_cycle = key in inner.own_keys
        question.job.keys.update(inner.job.keys)
        question.slot_keys.update(inner.slot_keys)
        question.own_keys.add(key)
        return Verdicts() if is_cycle else verdicts

    def _compare(self, shape: _Shape, question: _Question, among: int) -> Verdicts:
        """A slot's attribute against a value that is the same for all slots."""
        sign, (left, right) = shape.operators[0], shape.operands
        for attribute, other, oriented in ((left, right, sign), (right, left, MIRRORED[sign])):
            if (key := self._slot_key(attribute, question)) is not None:
                value, alike = next(self._values(other, question, among))
                if alike == among:
                    question.slot_keys.add(key)
                    return self.column(key).compare(oriented, value).among(among)
        return Verdicts()

    def _slot_key(self, expr: Expr, question: _Question) -> str | None:
        reference = _shape(expr).reference
        if reference is None:
            return None
        scope, key = reference
        if question.side is Side.SLOT:
            return key if scope != "target" else None
        falls_through = not scope and question.job.lookup(key) is None and key not in _BUILT_IN
        return key if scope == "target" or falls_through else None

    def _evaluate(self, expr: Expr, question: _Question, among: int) -> Verdicts:
        by_kind = [0] * len(Verdicts._fields)
        for value, slots in self._values(expr, question, among):
            kinds = Verdicts(stopped=1) if value is None else Verdicts.of(value, 1)
            by_kind[kinds.index(1)] |= slots
        return Verdicts(*by_kind)

    def _values(
        self, expr: Expr, question: _Question, among: int
    ) -> Iterator[tuple["Value | None", int]]:
        job = question.job

        def chance() -> float:
            job.keys.add(_EVERYTHING)
            slot.keys.add(_EVERYTHING)
            return self.context.random()

        context = replace(self.context, random=chance)
        while among:
            index = first(among)
            slot = _Watched(self.slots[index])
            my, target = (job, slot) if question.side is Side.JOB else (slot, job)
            try:
                value: Value | None = evaluate(expr, my, target, context)
            except BudgetExceeded:
                value = None
            alike = 1 << index if _EVERYTHING in slot.keys else among
            for key in slot.keys:
                if alike & alike - 1:
                    alike &= self.column(key).like(index)
            question.slot_keys.update(slot.keys)
            yield value, alike
            among &= ~alike
