"""Idle jobs that are alike in all that a diagnosis reads."""

from collections.abc import Iterable

from scheduler_core.diagnosis.clauses import slot_clauses
from scheduler_core.diagnosis.deferral import DEFERRAL_ATTRIBUTES
from scheduler_core.diagnosis.limits import LIMIT_ATTRIBUTES
from scheduler_core.diagnosis.mentions import direct
from scheduler_core.diagnosis.survey import Survey
from scheduler_core.model import Job
from scheduler_core.pacing import checked

_ALWAYS = ("Requirements", "GridResource", "GridJobStatus", *DEFERRAL_ATTRIBUTES, *LIMIT_ATTRIBUTES)
# The negotiator writes this into only one job of each kind.
_NOT_TELLING_APART = {"lastrejmatchreason"}

#: For each set of further keys: the groups, by their texts under those.
_Options = dict[tuple[str, ...], dict[object, list[Job]]]


def idle_groups(survey: Survey) -> list[list[Job]]:
    return survey.once("idle groups", lambda: like_jobs(survey, survey.idle))


def like_jobs(survey: Survey, jobs: Iterable[Job]) -> list[list[Job]]:
    """Whole jobs in groups. A group's first job is the one to ask about."""
    named = (name for clause in slot_clauses(survey) for _, name in direct(clause.expr)[0])
    shared = tuple({name.lower() for name in (*_ALWAYS, *named)} - _NOT_TELLING_APART)
    # Jobs that agree on the shared keys may still differ in what their own clauses read.
    kinds: dict[object, _Options] = {}
    groups: list[list[Job]] = []
    for job in checked(jobs):
        options = kinds.setdefault((job.id.schedd, job.ad.lookup_all(shared)), {})
        if (group := _group_among(options, job)) is not None:
            group.append(job)
            continue
        groups.append([job])
        keys = survey.index.significant_keys(job.ad)
        if keys is not None:
            keys = tuple(key for key in keys if key not in shared)
            options.setdefault(keys, {})[job.ad.lookup_all(keys)] = groups[-1]
    return groups


def _group_among(options: _Options, job: Job) -> list[Job] | None:
    for keys, alike in options.items():
        if group := alike.get(job.ad.lookup_all(keys)):
            return group
    return None


def spokesman(group: list[Job]) -> Job:
    """The job that the negotiator last answered, since its word holds for the whole group."""
    return next((job for job in group if job.ad.lookup("lastrejmatchreason")), group[0])
