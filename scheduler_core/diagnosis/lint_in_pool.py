"""What lint finds in an ad, weighed against the pool, which lint does not see."""

from collections.abc import Iterable
from dataclasses import replace

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Evidence, Finding, Severity, Verdict
from scheduler_core.diagnosis.idle.requirement_fixes import outcome
from scheduler_core.diagnosis.lint import lint_job, lint_slot
from scheduler_core.matching import Side
from scheduler_core.model import Job, Slot

_MISSPELT = "misspelt-attribute"


def job_findings(analysis: PoolAnalysis, job: Job) -> list[Finding]:
    findings = lint_job(job.ad, analysis.snapshot.settings)
    return [each for each in findings if not _is_defined_here(analysis, each)]


def slot_findings(analysis: PoolAnalysis, slot: Slot) -> list[Finding]:
    findings = lint_slot(slot.ad, analysis.snapshot.settings)
    return [each for each in findings if not _is_defined_here(analysis, each)]


def _is_defined_here(analysis: PoolAnalysis, finding: Finding) -> bool:
    """A name that only looks misspelt may be one of this site's own."""
    if finding.rule != _MISSPELT:
        return False
    name = finding.attributes[0]
    return name.lower() in analysis.slot_names or analysis.is_on_some_job(name)


def tried(analysis: PoolAnalysis, job: Job, finding: Finding) -> Finding:
    """An edit to Requirements is offered only if slots then match."""
    fix = finding.fix
    if fix is None or all(name.lower() != "requirements" for name, _ in fix.edits):
        return finding
    result = outcome(analysis, job.ad.updated(dict(fix.edits)))
    summary = f"{fix.summary.rstrip('.')}: {result}."
    return replace(finding, fix=replace(fix, summary=summary) if result else None)


def with_lint(
    verdict: Verdict, causes: list[Cause], findings: Iterable[Finding], side: Side
) -> list[Cause]:
    told = {clause for cause in causes for clause in cause.clauses if cause.rule != "policy"}
    named = {name.lower() for cause in causes for name in cause.attributes}
    serious, minor = list[Cause](), list[Cause]()
    for finding in findings:
        is_told = finding.rule in (cause.rule for cause in causes) or finding.rule == _MISSPELT
        is_told = is_told and bool(finding.attributes) and finding.attributes[0].lower() in named
        if is_told or any(clause in found for clause in told for found in finding.clauses):
            continue
        evidence = Evidence(expr=Expr(finding.clauses[0]), side=side) if finding.clauses else None
        cause = Cause(
            rule=finding.rule, summary=finding.headline, attributes=finding.attributes,
            clauses=finding.clauses, fix=finding.fix, evidence=evidence,
        )  # fmt: skip
        (minor if finding.severity is Severity.INFO else serious).append(cause)
    # Where nothing else is wrong, a slip in the job's own text is the news.
    if serious and side is Side.JOB and causes[0].rule in ("ready", "running"):
        doing = "it matches" if verdict is Verdict.READY else "it runs"
        lead = replace(serious[0], summary=f"{doing}, but {_lowered(serious[0].summary)}")
        return [lead, *causes, *serious[1:], *minor]
    return [*causes, *serious, *minor]


def _lowered(sentence: str) -> str:
    first = sentence.partition(" ")[0]
    return (
        sentence[0].lower() + sentence[1:]
        if first in ("The", "A", "An", "In", "This", "With", "No")
        else sentence
    )
