"""Reading an expression that is evaluated against a job alone, as policy is."""

from scheduler_core.classad import UNDEFINED, ClassAd, Expr, Trace
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.diagnosis.analysis.pool_analysis import Survey
from scheduler_core.diagnosis.analysis.referenced_attributes import direct
from scheduler_core.diagnosis.wording import listed, setting
from scheduler_core.policy.job_policy import JobPolicy


def system_policy(survey: Survey) -> JobPolicy:
    def build() -> JobPolicy:
        knobs = survey.snapshot.settings.items()
        return JobPolicy({knob: Expr(old_to_new(text)) for knob, text in knobs if text.strip()})

    return survey.once("system policy", build)


def job_facts(survey: Survey, expr: Expr, job: ClassAd, now: float | None = None) -> str:
    """The values of the attributes that `expr` names, as of `now`."""
    names = {
        name.lower(): name
        for _, name in direct(expr)[0]
        if name.lower() not in ("currenttime", "jobstatus")
    }
    return listed((setting(name, job.value(name), now or survey.now) for name in names.values()), 4)


def undefined_names(traced: Trace) -> list[Trace]:
    """The references where an undefined began."""
    return [
        step
        for step in traced.walk()
        if tree.reference(step.node) and step.value is UNDEFINED and step.definition is None
    ]
