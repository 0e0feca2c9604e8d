"""Evaluates the debugger's requests, and keeps the slots' index from one keystroke to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from condor_tui.common.highlighting import coloured, editable
from condor_tui.common.parse_input import parse_typed
from condor_tui.common.styled_text import Line, Span
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.pool_state import PoolState, job_on, slot_of
from scheduler_core.classad import BudgetExceeded, ClassAd, ClassAdSyntaxError, Context, Expr
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clock import slot_at
from scheduler_core.diagnosis.analysis.debug_tree import DebugStep, debug_tree, value_text
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.match import REQUIREMENTS, Side
from scheduler_core.matching.slot_sets import first
from scheduler_core.model import Job, JobStatus, Slot, Snapshot
from scheduler_core.support.cancel import checkpoint

_COMPARISONS = frozenset({"==", "!=", "=?=", "=!=", "<", "<=", ">", ">="})
_EXCERPT = 24


def _operator(node: tree.Node) -> str:
    return node.operators[0] if isinstance(node, tree.Chain) else ""


def _surprises(parent: tree.Node, child: tree.Node) -> bool:
    outer, inner = _operator(parent), _operator(child)
    if isinstance(parent, tree.Conditional):
        return inner in ("&&", "||") and child is not parent.if_true
    if isinstance(child, tree.Unary):
        return child.operator == "!" and outer in _COMPARISONS
    return (
        (outer, inner) == ("||", "&&")
        or (inner == "?:" and outer not in ("", "?:"))
        or (inner in _COMPARISONS and (outer in ("&", "|", "^") or outer in _COMPARISONS))
    )


def with_parentheses(expr: Expr) -> list[Span]:
    """The text with parentheses added where it does not group as it reads, or else nothing."""
    marks = sorted(
        mark
        for parent in tree.walk(expr.tree)
        for child in parent.children
        if _surprises(parent, child)
        for mark in ((child.start, "("), (child.end, ")"))
    )
    line: list[Span] = []
    end = 0
    for position, mark in marks:
        line += [*coloured(expr.text[end:position]), (mark, "warning")]
        end = position
    return [*line, *coloured(expr.text[end:])] if marks else []


@dataclass(frozen=True, kw_only=True)
class DebugResult:
    #: The request, with its partner chosen.
    request: DebugRequest
    text: str
    #: The two ads, with the overrides and the clock applied.
    ads: dict[Side, ClassAd | None]
    slots: Sequence[Slot]
    index: SlotIndex
    #: The tree of values, or None if there is no expression or it cannot be evaluated.
    root: DebugStep | None = None
    #: What is wrong with the text, or how it groups.
    remark: Line = ""


def partner_job(request: DebugRequest, pool_state: PoolState) -> DebugRequest:
    """Choose a job for a request about a slot: the job on it, or else the first idle one."""
    snapshot = pool_state.snapshot
    slot = snapshot.slot_by_name.get(request.slot or "")
    if not request.wants_partner or request.job or slot is None:
        return request
    idle = (job.id for job in snapshot.jobs if job.status is JobStatus.IDLE and job.needs_slot)
    return replace(request, job=(slot.is_claimed and job_on(slot, snapshot)) or next(idle, None))


def _closest_slot(job: Job, snapshot: Snapshot, index: SlotIndex) -> str | None:
    """The slot that passes most of the job's clauses shows best what is left to blame."""
    if job.status.is_on_a_slot and (running_on := slot_of(job, snapshot)):
        return running_on.name
    expr = job.ad.get("Requirements")
    nodes = tree.operands_of(expr.tree, "&&") if expr and not expr.problem else []
    tests = [(Expr(expr.text[node.start : node.end]), Side.JOB) for node in nodes if expr]
    tests += [(REQUIREMENTS, Side.SLOT), (Expr("DynamicSlot =!= true"), Side.SLOT)]
    left = index.everything
    for test, side in tests:
        checkpoint()
        left = left & index.verdicts(test, job.ad, side).true or left
    return snapshot.slots[first(left)].name if left else None


def _syntax_remark(error: ClassAdSyntaxError) -> Line:
    before, after = error.text[: error.position], error.text[error.position :]
    excerpt = [(before[-_EXCERPT:], "muted"), ("▲", "bad"), (after[: _EXCERPT // 2], "muted")]
    return [(f"✗ {error.problem}:  ", "bad"), *excerpt]


class DebugEvaluator:
    def __init__(self) -> None:
        self._slots: Sequence[Slot] | None = None
        self._changes: object = None
        self._index = SlotIndex((), Context())

    def _index_for(self, request: DebugRequest, snapshot: Snapshot) -> SlotIndex:
        now = snapshot.now if request.at is None else request.at
        overrides = [each for each in request.overrides if each.side is Side.SLOT]
        changes = (overrides, request.at)
        if snapshot.slots is not self._slots or changes != self._changes:
            ads = [slot.ad for slot in snapshot.slots]
            if request.at is not None:
                ads = [slot_at(ad, now, snapshot.now) for ad in ads]
            ads = [request.overridden(ad, Side.SLOT) for ad in ads] if overrides else ads
            self._index = SlotIndex(ads, Context(now=now))
            self._slots, self._changes = snapshot.slots, changes
        elif now != self._index.context.now:
            self._index = self._index.at(Context(now=now))
        return self._index

    def with_partner(
        self, request: DebugRequest, job: Job | None, snapshot: Snapshot
    ) -> DebugRequest:
        if not request.wants_partner:
            return request
        index = self._index_for(request, snapshot)
        slot_name = request.slot or (_closest_slot(job, snapshot, index) if job else None)
        return replace(request, slot=slot_name, wants_partner=False)

    def evaluate(self, request: DebugRequest, job: Job | None, snapshot: Snapshot) -> DebugResult:
        request = self.with_partner(request, job, snapshot)
        index = self._index_for(request, snapshot)
        slots = zip(snapshot.slots, index.slots, strict=True)
        ads = {
            Side.JOB: request.overridden(job.ad, Side.JOB) if job else None,
            Side.SLOT: next((ad for slot, ad in slots if slot.name == request.slot), None),
        }
        text = request.text
        if text is None:
            mine = ads[request.side]
            own = mine.get(request.attribute) if mine and request.attribute else None
            text = editable(own) if own else ""
        result = DebugResult(request=request, text=text, ads=ads, slots=snapshot.slots, index=index)
        if not text.strip():
            return result
        try:
            expr = parse_typed(text)
            root = debug_tree(expr, ads[Side.JOB], ads[Side.SLOT], request.side, index.context)
        except ClassAdSyntaxError as error:
            return replace(result, remark=_syntax_remark(error))
        except BudgetExceeded as error:
            return replace(result, remark=[(f"✗ the evaluation was stopped: {error}", "bad")])
        for _, step in root.walk():
            if isinstance(step.value, ClassAd | tuple):
                value_text(step.value)  # It may hold a slot, which must be whole to be drawn.
        grouping = with_parentheses(expr)
        remark = grouping and [("reads as  ", "warning"), *grouping]
        return replace(result, root=root, remark=remark)
