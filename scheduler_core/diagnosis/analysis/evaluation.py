"""Reading an expression that is evaluated against a job alone, as policy is."""

from scheduler_core.classad import UNDEFINED, ClassAd, Expr, Trace
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.referenced_attributes import direct
from scheduler_core.diagnosis.wording import join_names, setting
from scheduler_core.policy.job_policy import JobPolicy


def system_policy(analysis: PoolAnalysis) -> JobPolicy:
    def build() -> JobPolicy:
        knobs = analysis.snapshot.settings.items()
        return JobPolicy({knob: Expr(old_to_new(text)) for knob, text in knobs if text.strip()})

    return analysis.cached("system policy", build)


def job_facts(analysis: PoolAnalysis, expr: Expr, job: ClassAd, now: float | None = None) -> str:
    """The values of the attributes that `expr` names, as of `now`."""
    names = {
        name.lower(): name
        for _, name in direct(expr)[0]
        if name.lower() not in ("currenttime", "jobstatus")
    }
    return join_names(
        (setting(name, job.value(name), now or analysis.now) for name in names.values()), 4
    )


def undefined_names(traced: Trace) -> list[Trace]:
    """The references where an undefined began."""
    return [
        step
        for step in traced.walk()
        if tree.reference(step.node) and step.value is UNDEFINED and step.definition is None
    ]
