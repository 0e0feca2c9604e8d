"""Idle jobs that are alike in all that a diagnosis reads."""

from collections.abc import Iterable

from scheduler_core.diagnosis.clauses import slot_clauses
from scheduler_core.diagnosis.deferral import DEFERRAL_ATTRIBUTES
from scheduler_core.diagnosis.limits import LIMIT_ATTRIBUTES
from scheduler_core.diagnosis.mentions import direct
from scheduler_core.diagnosis.survey import Survey
from scheduler_core.model import Job

_ALWAYS = ("Requirements", "GridResource", "GridJobStatus", *DEFERRAL_ATTRIBUTES, *LIMIT_ATTRIBUTES)
# The negotiator writes this into only one job of each kind.
_NOT_TELLING_APART = {"lastrejmatchreason"}


def idle_groups(survey: Survey) -> list[list[Job]]:
    return survey.once("idle groups", lambda: like_jobs(survey, survey.idle))


def like_jobs(survey: Survey, jobs: Iterable[Job]) -> list[list[Job]]:
    """Whole jobs in groups. A group's first job is the one to ask about."""
    named = (name for clause in slot_clauses(survey) for _, name in direct(clause.expr)[0])
    shared = tuple({name.lower() for name in (*_ALWAYS, *named)} - _NOT_TELLING_APART)
    # Jobs that agree on the shared keys may still differ in what their own clauses read.
    kinds: dict[object, list[tuple[tuple[str, ...], dict[object, list[Job]]]]] = {}
    groups: list[list[Job]] = []
    for job in jobs:
        options = kinds.setdefault((job.id.schedd, job.ad.lookup_all(shared)), [])
        known = (alike.get(job.ad.lookup_all(keys)) for keys, alike in options)
        if (group := next(filter(None, known), None)) is not None:
            group.append(job)
            continue
        groups.append([job])
        keys = survey.index.significant_keys(job.ad)
        if keys is not None:
            keys = tuple(key for key in keys if key not in shared)
            if all(keys != other for other, _ in options):
                options.append((keys, {}))
            dict(options)[keys][job.ad.lookup_all(keys)] = groups[-1]
    return groups


def spokesman(group: list[Job]) -> Job:
    """The job that the negotiator last answered, since its word holds for the whole group."""
    return next((job for job in group if job.ad.lookup("lastrejmatchreason")), group[0])
