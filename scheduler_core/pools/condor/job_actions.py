"""Acting on one schedd's jobs, and finding out what really happened to each."""

from collections.abc import Iterator, Mapping, Sequence

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.regrouping import regrouped
from scheduler_core.classad.syntax.printer import print_tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.condor_cli.cron_check import CRON_DATE_ATTRIBUTES, impossible_date
from scheduler_core.condor_cli.schedd import NOT_IN_QUEUE, Key, Schedd, StatusChange
from scheduler_core.condor_cli.tools import Denied
from scheduler_core.model import Edit, Factory, Job, JobAction, JobStatus, Outcome, SetPriority
from scheduler_core.model.actions import (
    Answer,
    Continue,
    Suspend,
    Vacate,
    factory_ruled_out,
    job_ruled_out,
)
from scheduler_core.model.job import Universe
from scheduler_core.policy.protected_attributes import is_private
from scheduler_core.support.waiting import wait_until
from scheduler_core.transport.runner import ToolError

_BATCH_SIZE = 500
_CONFIRM_SECONDS = 10
_IDENTITY = ("ClusterId", "ProcId", "JobStatus", "JobUniverse", "Owner", "User")


def outcome_of(error: ToolError) -> Outcome:
    return Outcome.DENIED if isinstance(error, Denied) else Outcome.UNKNOWN


def act_on_schedd(schedd: Schedd, action: JobAction, keys: Sequence[Key]) -> dict[Key, Answer]:
    """An answer for every key, whatever happens."""
    if isinstance(action, SetPriority):
        action = action.as_edit()
    if isinstance(action, Edit):
        action = Edit(action.attribute, regrouped(action.expr))
    acting = _ScheddAction(schedd, action, keys)
    try:
        acting.run()
    except ToolError as error:
        outcome = outcome_of(error)
        sent = (outcome, f"{schedd.name} did not confirm it: {error}")
        unsent = (outcome, f"not tried, as {schedd.name} failed: {error}")
        return {key: sent if key in acting.sent else unsent for key in keys} | acting.answers
    return acting.answers


class _ScheddAction:
    def __init__(self, schedd: Schedd, action: StatusChange | Edit, keys: Sequence[Key]) -> None:
        self._schedd, self._action = schedd, action
        self._keys = dict.fromkeys(keys)
        self.answers: dict[Key, Answer] = {}
        self.sent: set[Key] = set()

    def run(self) -> None:
        for cluster in [cluster for cluster, proc in self._keys if proc == -1]:
            self.answers[cluster, -1] = self._on_factory(cluster)
        jobs = [key for key in self._keys if key not in self.answers]
        for start in range(0, len(jobs), _BATCH_SIZE):
            batch = jobs[start : start + _BATCH_SIZE]
            before = self._read(batch)
            self.answers.update({key: NOT_IN_QUEUE for key in batch if key not in before})
            if isinstance(self._action, Edit):
                self._edit(self._action, before)
            else:
                self._change(self._action, before)

    def _read(self, keys: Sequence[Key]) -> dict[Key, Job]:
        edited = [self._action.attribute] if isinstance(self._action, Edit) else []
        # A cron field may be an expression over any other attribute.
        is_cron = any(name.lower() in map(str.lower, edited) for name in CRON_DATE_ATTRIBUTES)
        ads = self._schedd.jobs(keys, attributes=() if is_cron else (*_IDENTITY, *edited))
        return {job.id[:2]: job for job in map(Job.of, ads)}

    def _on_factory(self, cluster: int) -> Answer:
        ads = self._schedd.factories(Expr(f"ClusterId == {cluster}"))
        if not ads:
            return NOT_IN_QUEUE
        if answer := factory_ruled_out(self._action, Factory.of(ads[0])):
            return answer
        assert not isinstance(self._action, Edit)
        self.sent.add((cluster, -1))
        return self._schedd.change_factory(self._action, cluster)

    def _change(self, action: StatusChange, jobs: Mapping[Key, Job]) -> None:
        partly_named = self._parallel_clusters_not_named_whole(jobs)
        for key, job in jobs.items():
            if answer := job_ruled_out(action, job):
                self.answers[key] = answer
            elif isinstance(action, Vacate) and job.status is JobStatus.SUSPENDED:
                self.answers[key] = Outcome.WRONG_STATE, "suspended, so continue it first"
            elif key[0] in partly_named:
                problem = f"a parallel job's nodes all go together; name all of cluster {key[0]}"
                self.answers[key] = Outcome.WRONG_STATE, problem
        if keys := [key for key in jobs if key not in self.answers]:
            self.sent.update(keys)
            answers = self._schedd.change_jobs(action, keys)
            if isinstance(action, Suspend | Continue):
                accepted = [key for key in keys if answers[key][0] is Outcome.DONE]
                answers |= self._unconfirmed({key: jobs[key] for key in accepted})
            self.answers |= answers

    def _unconfirmed(self, before: Mapping[Key, Job]) -> dict[Key, Answer]:
        """The schedd only passes a suspension on, and the status changes once the machine acts."""
        waiting, failures = dict(before), dict[Key, Answer]()

        def have_all_changed() -> bool:
            now = self._read(list(waiting))
            for key in list(waiting):
                if key not in now:
                    failures[key] = NOT_IN_QUEUE
                elif not now[key].status.is_on_a_slot:
                    failures[key] = Outcome.WRONG_STATE, f"it is now {now[key].status.label}"
                elif now[key].status is before[key].status:
                    continue
                del waiting[key]
            return not waiting

        wait_until(have_all_changed, _CONFIRM_SECONDS)
        return failures | {
            key: (Outcome.UNKNOWN, f"it was sent, but the job is still {job.status.label}")
            for key, job in waiting.items()
        }

    def _parallel_clusters_not_named_whole(self, jobs: Mapping[Key, Job]) -> set[int]:
        """The clusters to whose other nodes the schedd would widen the action."""
        parallel = {
            (job.id.cluster, None)
            for job in jobs.values()
            if job.ad.integer("JobUniverse") == Universe.PARALLEL
        }
        nodes = map(Job.of, self._schedd.jobs(parallel, attributes=_IDENTITY))
        return {node.id.cluster for node in nodes if node.id[:2] not in self._keys}

    def _edit(self, edit: Edit, jobs: Mapping[Key, Job]) -> None:
        # The tool stops at the first job that it may not edit, and permission goes by owner.
        by_owner: dict[str, list[Key]] = {}
        for key, job in jobs.items():
            if problem := impossible_date(job.ad.updated({edit.attribute: edit.expr})):
                self.answers[key] = Outcome.DENIED, problem
            elif _has(job.ad, edit):
                self.answers[key] = Outcome.UNCHANGED, f"{edit.attribute} already has that value"
            else:
                by_owner.setdefault(job.ad.string("User") or job.owner, []).append(key)
        for keys in by_owner.values():
            while pending := [key for key in keys if key not in self.answers]:
                self.answers.update(self._try_edit(edit, pending, jobs))

    def _try_edit(
        self, edit: Edit, keys: list[Key], before: Mapping[Key, Job]
    ) -> Iterator[tuple[Key, Answer]]:
        """Answers for at least one of the jobs; the rest are worth another try."""
        self.sent.update(keys)
        try:
            self._schedd.edit(keys, edit, is_private=is_private(edit.attribute))
            is_refused = False
        except Denied:
            is_refused = True
        # The tool says the same of a job that is denied and of one that has left, so look.
        after = self._read(keys)
        for key in keys:
            if key not in after:
                yield key, NOT_IN_QUEUE
            elif after[key].ad.get(edit.attribute) != before[key].ad.get(edit.attribute):
                yield key, (Outcome.DONE, "")
            elif not is_refused:
                kept = after[key].ad.get(edit.attribute, "undefined")
                yield key, (Outcome.UNKNOWN, f"the schedd took the edit, yet still shows {kept}")
            elif len(after) == len(keys):
                problem = f"the schedd does not let this user set its {edit.attribute}"
                yield key, (Outcome.DENIED, problem)


def _has(ad: ClassAd, edit: Edit) -> bool:
    present = ad.get(edit.attribute)
    if present is None or present.problem:
        return False
    as_sent = Expr(old_to_new(edit.expr.old_text))
    return not as_sent.problem and print_tree(present.tree) == print_tree(as_sent.tree)
