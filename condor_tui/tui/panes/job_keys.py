"""The keys that act on a pane's chosen jobs, or lead from a job to its other pages."""

from collections.abc import Callable, Sequence

from condor_tui.previews.jobs import preview_jobs
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.subjects import slot_of
from condor_tui.tui.data.table.filters import read_assignment
from condor_tui.tui.dialogs.prompt import Prompt
from condor_tui.tui.panes.pane import Pane, shared_key
from scheduler_core.model import (
    Ability,
    Edit,
    Hold,
    JobAction,
    JobId,
    JobRef,
    Release,
    Remove,
    SetPriority,
    Vacate,
)


def _is_not_a_slot(pane: Pane) -> bool:
    return not isinstance(pane.subject, str)


def _has_logs(pane: Pane) -> bool:
    return bool(pane.pool_state and pane.pool_state.pool.info.is_live) and _is_not_a_slot(pane)


def _can(ability: Ability) -> Callable[[Pane], bool]:
    return lambda pane: (
        pane.can(ability) and pane.is_about_jobs and not pane.navigator.finished_job(pane.subject)
    )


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


async def _propose(pane: Pane, make: Callable[[str], JobAction]) -> None:
    if ids := pane.chosen_jobs():
        await pane.propose(_option(pane, ids, make))


async def _ask_then_propose(pane: Pane, prompt: Prompt[JobAction]) -> None:
    # Take the ids now, because the cursor's job may leave the queue while the user types.
    ids = pane.chosen_jobs()

    async def propose(action: JobAction | None) -> None:
        if action:
            await pane.propose(_option(pane, ids, lambda _: action))

    if ids:
        await pane.app.push_screen(prompt, propose)


@shared_key(
    "l", "logs: follow its output, error or event log", "job.logs", bar="logs", when=_has_logs
)
async def logs(pane: Pane) -> None:
    if isinstance(pane.subject, JobId):
        pane.navigator.show_output(pane.subject)


@shared_key("t", "timeline: the job's story", "job.timeline", bar="timeline", when=_is_not_a_slot)
async def timeline(pane: Pane) -> None:
    if isinstance(pane.subject, JobId):
        pane.navigator.show_timeline(pane.subject)


@shared_key("h", "hold", "job.hold", bar="hold", when=_can(Ability.HOLD))
async def hold(pane: Pane) -> None:
    await _propose(pane, Hold)


@shared_key("r", "release", "job.release", bar="release", when=_can(Ability.RELEASE))
async def release(pane: Pane) -> None:
    await _propose(pane, Release)


@shared_key("x,delete", "remove", "job.remove", bar="remove", when=_can(Ability.REMOVE))
async def remove(pane: Pane) -> None:
    await _propose(pane, Remove)


@shared_key(
    "v", "vacate: stop the run, and queue the job again", "job.vacate", when=_can(Ability.VACATE)
)
async def vacate(pane: Pane) -> None:
    if ids := pane.chosen_jobs():
        gentle = _option(pane, ids, lambda _: Vacate(), "let it save its work")
        fast = _option(pane, ids, lambda _: Vacate(fast=True), "kill it at once")
        await pane.propose(gentle, fast)


@shared_key("e", "edit an attribute", "job.edit", when=_can(Ability.EDIT))
async def edit(pane: Pane) -> None:
    hint = "NAME = EXPRESSION, such as RequestMemory = 4096. A preview follows."
    await _ask_then_propose(
        pane, Prompt("Edit", hint, lambda text: Edit(*read_assignment(text)), pane.edit_to_offer())
    )


@shared_key("p", "set the priority", "job.priority", when=_can(Ability.PRIORITY))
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


PAGES = (logs, timeline)

ALL = (*PAGES, hold, release, remove, vacate, edit, priority, machine)
FOR_HELD_JOBS = (*PAGES, release, remove, edit, priority, machine)
FOR_RUNNING_JOBS = (*PAGES, hold, remove, vacate, edit, priority, machine)
