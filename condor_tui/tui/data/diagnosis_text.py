"""A diagnosis as lines of text, and as a request for the debugger."""

from dataclasses import replace

from condor_tui.common.highlighting import coloured, editable
from condor_tui.common.styled_text import Line, Span
from condor_tui.tui.data.debug_request import DebugRequest, Override
from condor_tui.tui.data.diagnosis_cache import Explanation
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.findings import Fix, Verdict
from scheduler_core.diagnosis.held.policy_holds import as_it_was
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.matching.match import Side
from scheduler_core.model import Job, JobStatus
from scheduler_core.model.units import pluralize

_VERDICT_ROLES = {
    Verdict.READY: "good",
    Verdict.RUNNING: "good",
    Verdict.WAITING: "accent",
    Verdict.SCHEDULED: "accent",
    Verdict.HELD: "warning",
    Verdict.NEVER: "bad",
    Verdict.SUSPECT: "bad",
}
_LONGEST_EDIT = 600


def headline(explanation: Explanation) -> list[Span]:
    diagnosis = explanation.diagnosis
    verdict, colon, summary = diagnosis.headline.partition(":")
    stale = [("(on stale data) ", "bad")] if explanation.is_stale else []
    role = _VERDICT_ROLES.get(diagnosis.verdict, "muted")
    forecast = [(f" {explanation.likely_start}", "strong")] if explanation.likely_start else []
    return [*stale, (verdict + colon, role), (summary, ""), *forecast]


def fix_line(fix: Fix, key: str = "") -> Line:
    """The fix, after the `key` that applies it unless it is only advice."""
    offer = [(f"{key} ", "key")] if key and not fix.is_advice else []
    return [*offer, (f"{fix.label}: ", "muted" if fix.is_advice else "good"), (fix.summary, "")]


def fix_steps(fix: Fix) -> list[Line]:
    edits = [
        [(f"  set {name} = ", "muted"), *coloured(expr.text[:_LONGEST_EDIT])]
        for name, expr in fix.edits
    ]
    return [*edits, *([(f"  {action}", "muted")] for action in fix.actions)]


def brief_lines(explanation: Explanation, fix_key: str) -> list[Line]:
    diagnosis = explanation.diagnosis
    fix = diagnosis.fix or diagnosis.causes[0].fix
    more = fix_line(fix, fix_key) if fix else [(diagnosis.causes[0].elaboration, "muted")]
    return [headline(explanation), more]


def cause_lines(explanation: Explanation, fix_key: str = "", *, in_full: bool) -> list[Line]:
    diagnosis = explanation.diagnosis
    lines: list[Line] = [headline(explanation)]
    for number, cause in enumerate(diagnosis.causes):
        if number and in_full:
            lines.append("")
        if text := diagnosis.beyond_headline(cause):
            lines.append([("Also: " * bool(number), "strong"), (text, "")])
        if in_full:
            lines += [[("  ", ""), *coloured(clause[:_LONGEST_EDIT])] for clause in cause.clauses]
        if cause.fix:
            lines.append(fix_line(cause.fix, fix_key if cause.fix is diagnosis.fix else ""))
            lines += fix_steps(cause.fix) if in_full else []
    if in_full and explanation.forecast_basis:
        lines += ["", explanation.forecast_basis]
    whole = explanation.whole
    if in_full and (not isinstance(whole, Job) or whole.needs_slot):
        noun = "slot" if isinstance(whole, Job) else "idle job"
        names = f": {join_names(diagnosis.matching)}" if diagnosis.matching else ""
        count = pluralize(len(diagnosis.matching), noun)
        lines += ["", [(f"Matches now: {count}{names}", "muted")]]
    return lines


def _as_when_held(request: DebugRequest, job: Job) -> DebugRequest:
    """Put the job and the clock back, since a policy that fired is often false after the hold."""
    ad, context = as_it_was(job)
    changed = [name for name, expr in ad.pairs() if job.ad.get(name) != expr]
    overrides = tuple(Override(Side.JOB, name, ad[name]) for name in changed)
    return replace(request, overrides=overrides, at=context.now)


def debug_request(explanation: Explanation) -> DebugRequest:
    """The evidence of the first cause that has some; otherwise the subject's own requirement."""
    whole = explanation.whole
    usual = DebugRequest.about(whole.id if isinstance(whole, Job) else whole.name)
    evidence = next((each.evidence for each in explanation.diagnosis.causes if each.evidence), None)
    if evidence is None:
        return usual
    reference = None if evidence.expr.problem else tree.reference(evidence.expr.tree)
    attribute = reference[1] if reference and reference[0] != "target" else None
    if attribute is None and evidence.side is usual.side:
        pairs = whole.ad.projected(None).pairs()
        attribute = next((name for name, expr in pairs if expr == evidence.expr), None)
    # A schedd evaluates a job's policy with no slot, and a startd its own state with no job.
    if isinstance(whole, Job):
        stands_alone = whole.status is JobStatus.HELD and evidence.side is Side.JOB
    else:
        stands_alone = whole.state == "Owner"
    request = DebugRequest(
        side=evidence.side,
        job=usual.job,
        slot=evidence.slot or usual.slot,
        attribute=attribute,
        text=None if attribute else editable(evidence.expr),
        wants_partner=not stands_alone,
        is_about_slot=usual.is_about_slot,
    )
    is_past = evidence.is_as_when_held
    return _as_when_held(request, whole) if is_past and isinstance(whole, Job) else request
