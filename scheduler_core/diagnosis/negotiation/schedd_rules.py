"""A schedd's own rules for starting jobs, as far as a snapshot shows them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.model import Job
from scheduler_core.model.user_records import UserRecord
from scheduler_core.negotiator.requests import JobLimit

_JOB_OR_SLOT = re.compile(r'("(?:[^"\\]|\\.)*")|\b(JOB|SLOT)\.', re.IGNORECASE)


def schedd_of(analysis: PoolAnalysis, job: Job) -> str:
    schedds = analysis.snapshot.schedds
    only = schedds[0].string("Name") if len(schedds) == 1 else ""
    return job.id.schedd or only or job.ad.string("GlobalJobId").partition("#")[0]


class ScheddRules:
    def __init__(self, analysis: PoolAnalysis) -> None:
        self._analysis, self._settings = analysis, analysis.snapshot.settings
        self._ads = {ad.string("Name"): ad for ad in analysis.snapshot.schedds}
        #: By schedd, and by the name of a user or a project.
        self._own_caps: dict[tuple[str, str], JobLimit] = {}
        self._own_caps_in_use: dict[JobLimit, float] = {}
        for ad in analysis.snapshot.user_caps:
            if UserRecord(ad).cap is None:
                continue
            schedd, user, project = ad.string("ScheddName"), ad.string("User"), ad.string("Name")
            name = user.partition("@")[0] or f"the project {project}"
            cap = JobLimit(name, "MaxJobsRunning", ad.integer("MaxJobsRunning"), schedd)
            self._own_caps[schedd, (user or project).lower()] = cap
            self._own_caps_in_use[cap] = ad.integer("NumRunning") + ad.integer("NumSuspended")

    def ad_for(self, job: Job) -> ClassAd:
        """The ad of the job's schedd; empty if it is not known."""
        return self._ads.get(schedd_of(self._analysis, job), ClassAd())

    def setting(self, job: Job, knob: str) -> str:
        own = f"{knob}@{schedd_of(self._analysis, job).upper()}"
        return self._settings.get(own, self._settings.get(knob, "")).strip()

    def number(self, job: Job, attribute: str, knob: str) -> float | None:
        """A knob, which may be an expression, or else its older copy in the schedd's ad."""
        text = self.setting(job, knob)
        configured = ClassAd({knob: Expr(text)}).number(knob) if text else None
        return self.ad_for(job).number(attribute) if configured is None else configured

    def caps_on(self, job: Job) -> Iterator[JobLimit]:
        schedd = schedd_of(self._analysis, job)
        for name in ("User", "ProjectName") if self._own_caps else ():
            if own := self._own_caps.get((schedd, job.ad.string(name).lower())):
                yield own
        yield from self._cap_of_schedd(job)

    def _cap_of_schedd(self, job: Job) -> Iterator[JobLimit]:
        if (cap := self.number(job, "MaxJobsRunning", "MAX_JOBS_RUNNING")) is not None:
            yield JobLimit("its schedd", "MAX_JOBS_RUNNING", cap, schedd_of(self._analysis, job))

    @cached_property
    def caps_in_use(self) -> dict[JobLimit, float]:
        running = self._analysis.running.values()
        counts = Counter(job.id.schedd for job in running)
        examples = {job.id.schedd: job for job in running}.items()
        by_schedd = {cap: counts[at] for at, job in examples for cap in self._cap_of_schedd(job)}
        return {**by_schedd, **self._own_caps_in_use}

    def cool_down(self, job: Job) -> float:
        """The seconds until the schedd will try the job again."""
        return max(0, (job.ad.number("JobCoolDownExpiration") or 0) - self._analysis.now)

    def is_curbed(self, job: Job) -> bool:
        return self.ad_for(job).flag("CurbMatchmaking")

    def start_vanilla(self, job: Job) -> Expr | None:
        """START_VANILLA_UNIVERSE, as a clause of the job's."""
        scopes = {"job": "MY.", "slot": "TARGET."}
        text = self.setting(job, "START_VANILLA_UNIVERSE")
        rewritten = _JOB_OR_SLOT.sub(lambda found: found[1] or scopes[found[2].lower()], text)
        clause = Expr(rewritten) if text else None
        return None if clause is None or clause.problem else clause

    def as_offered(self, job: Job) -> ClassAd:
        """The job's ad as the schedd matches it."""
        clause = self.start_vanilla(job)
        if clause is None or "Requirements" not in job.ad:
            return job.ad
        return job.ad.updated({"Requirements": Expr(f"({clause}) && ({job.ad['Requirements']})")})

    def flocks_to(self, job: Job) -> list[str]:
        by_default = self.setting(job, "FLOCK_BY_DEFAULT").lower() != "false"
        listed = f"{self.setting(job, 'FLOCK_TO') * by_default} {job.ad.string('FlockTo')}"
        return list(dict.fromkeys(re.findall(r"[^\s,]+", listed)))
