"""The keys that act on a pane's chosen jobs, or lead from a job to its other pages."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from condor_tui.previews.jobs import preview_jobs
from condor_tui.previews.ssh_to_job import preview_ssh_to_job
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.pool_state import slot_of
from condor_tui.tui.data.table.filters import read_assignment
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.panes.pane import Pane, SharedKey, live_key, shared_key
from scheduler_core.model import JobAction, JobId, JobRef, JobStatus
from scheduler_core.model.actions import (
    Continue,
    Edit,
    Hold,
    Release,
    Remove,
    SetPriority,
    SshToJob,
    Suspend,
    Vacate,
)


def _is_not_a_slot(pane: Pane) -> bool:
    return not isinstance(pane.subject, str)


def _has_logs(pane: Pane) -> bool:
    return bool(pane.pool_state and pane.pool_state.pool.info.is_live) and _is_not_a_slot(pane)


def _can(kind: type[JobAction], pane: Pane) -> bool:
    has_left = pane.navigator.finished_job(pane.subject)
    return pane.can(kind.ability) and pane.is_about_jobs and not has_left


def _option(
    pane: Pane, ids: Sequence[JobId], make: Callable[[str], JobAction], label: str = ""
) -> ActionOption:
    assert pane.pool_state
    pool, takes_reason = pane.pool_state.pool, make in (Hold, Release, Remove)
    # A factory stands for its whole cluster, unless a filter may be hiding some of the cluster.
    is_filtered = pane.view and pane.view.filter
    refs = [
        JobRef(each.cluster, None, each.schedd) if each.is_factory and not is_filtered else each
        for each in ids
    ]
    return ActionOption(lambda reason: preview_jobs(pool, make(reason), refs), label, takes_reason)


async def _ask_then_propose(pane: Pane, prompt: Prompt[Any]) -> None:
    # Take the ids now, because the cursor's job may leave the queue while the user types.
    if ids := pane.chosen_jobs():
        await prompt.open(lambda action: pane.propose(_option(pane, ids, lambda _: action)))


@live_key(
    "l", "logs: follow its output, error or event log", "job.logs", bar="logs", when=_has_logs
)
async def logs(pane: Pane) -> None:
    if isinstance(pane.subject, JobId):
        pane.navigator.show_page("Output", pane.subject)


@shared_key("t", "timeline: the job's story", "job.timeline", bar="timeline", when=_is_not_a_slot)
async def timeline(pane: Pane) -> None:
    if isinstance(pane.subject, JobId):
        pane.navigator.show_page("Timeline", pane.subject)


@shared_key("L", "its lines in the daemons' logs", "job.daemon-logs", when=_is_not_a_slot)
async def daemon_logs(pane: Pane) -> None:
    if isinstance(pane.subject, JobId):
        pane.navigator.show_page("Log", pane.subject)


def _is_of_a_dag(pane: Pane) -> bool:
    job = pane.navigator.finished_job(pane.subject)
    if pane.pool_state and isinstance(pane.subject, JobId):
        job = job or pane.pool_state.snapshot.job_by_id.get(pane.subject)
    return bool(job and (job.is_dagman or job.dagman))


@shared_key("D", "DAG: its progress and its nodes", "job.dag", bar="DAG", when=_is_of_a_dag)
async def dag(pane: Pane) -> None:
    pane.navigator.show_page("DAG", pane.subject)


def _key_with_reason(keys: str, kind: type[Hold | Release | Remove], id: str) -> SharedKey:
    @live_key(keys, kind.name, id, bar=kind.name, when=partial(_can, kind))
    async def propose(pane: Pane) -> None:
        if ids := pane.chosen_jobs():
            await pane.propose(_option(pane, ids, kind))

    return propose


hold = _key_with_reason("h", Hold, "job.hold")
release = _key_with_reason("r", Release, "job.release")
remove = _key_with_reason("x,delete", Remove, "job.remove")


@live_key(
    "v", "vacate: stop the run, and queue the job again", "job.vacate", when=partial(_can, Vacate)
)
async def vacate(pane: Pane) -> None:
    if ids := pane.chosen_jobs():
        gentle = _option(pane, ids, lambda _: Vacate(), "let it save its work")
        fast = _option(pane, ids, lambda _: Vacate(fast=True), "kill it at once")
        await pane.propose(gentle, fast)


@live_key("u", "suspend, or continue", "job.suspend", when=partial(_can, Suspend))
async def suspend(pane: Pane) -> None:
    if (ids := pane.chosen_jobs()) and pane.pool_state:
        jobs = map(pane.pool_state.snapshot.job_by_id.get, ids)
        options = [
            _option(pane, ids, lambda _: Suspend(), "suspend"),
            _option(pane, ids, lambda _: Continue(), "continue"),
        ]
        is_any_suspended = any(job and job.status is JobStatus.SUSPENDED for job in jobs)
        await pane.propose(*(reversed(options) if is_any_suspended else options))


@live_key("e", "edit an attribute", "job.edit", when=partial(_can, Edit))
async def edit(pane: Pane) -> None:
    hint = "NAME = EXPRESSION, such as RequestMemory = 4096. A preview follows."
    prompt = Prompt("Edit", hint, lambda text: Edit(*read_assignment(text)), pane.edit_to_offer())
    await _ask_then_propose(pane, prompt)


@live_key("p", "set the priority", "job.priority", when=partial(_can, SetPriority))
async def priority(pane: Pane) -> None:
    def read(text: str) -> SetPriority:
        try:
            number = int(text)
        except ValueError:
            raise ValueError("write a whole number, such as 10 or -5") from None
        return SetPriority(number)

    hint = "Among one user's jobs, the higher number runs first. A preview follows."
    await _ask_then_propose(pane, Prompt("Priority", hint, read))


@shared_key("m", "go to the job's machine", "job.machine", when=lambda pane: pane.is_about_jobs)
async def machine(pane: Pane) -> None:
    if pane.pool_state and isinstance(pane.subject, JobId):
        job = pane.pool_state.snapshot.job_by_id.get(pane.subject)
        if slot := job and slot_of(job, pane.pool_state.snapshot):
            pane.navigator.show_slot(slot.name)
        else:
            pane.warn(f"Job {pane.subject} is on none of the pool's machines.")


def _can_ssh(pane: Pane) -> bool:
    return pane.can(SshToJob.ability) and pane.is_about_jobs and _is_not_a_slot(pane)


@live_key("S", "open a shell beside the running job", "job.shell", when=_can_ssh)
async def shell(pane: Pane) -> None:
    if pane.pool_state and isinstance(job := pane.subject, JobId):
        pool = pane.pool_state.pool
        await pane.propose(ActionOption(lambda _: preview_ssh_to_job(pool, job)))


PAGES = (logs, daemon_logs, timeline, dag)
ALL = (*PAGES, hold, release, remove, vacate, suspend, edit, priority, machine, shell)
FOR_HELD_JOBS = (*PAGES, release, remove, edit, priority, machine)
FOR_RUNNING_JOBS = (*PAGES, hold, remove, vacate, suspend, edit, priority, machine, shell)
