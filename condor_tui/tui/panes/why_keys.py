"""The keys that say in full why the subject is as it is, and offer the fix."""

from collections.abc import Callable

from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.fix_preview import preview_fix, preview_fix_everywhere
from condor_tui.tui.data.diagnosis_cache import Explanation
from condor_tui.tui.data.diagnosis_text import cause_lines
from condor_tui.tui.dialogs.dialog import TextDialog
from condor_tui.tui.panes.pane import Pane, live_key, shared_key
from scheduler_core.model import Ability, Job, JobId
from scheduler_core.model.units import pluralize


def explain_then(pane: Pane, then: Callable[[Explanation], object]) -> None:
    """Diagnose the subject off the loop. The answer is dropped if the user has moved on."""
    if pane.pool_state and (subject := pane.subject):

        def use(explanation: Explanation) -> None:
            if pane.display and pane.screen.is_active and subject == pane.subject:
                then(explanation)

        pane.key_task.run(pane.explainer_of(subject), use, pane.warn)


@shared_key("w", "why: every cause, in full", "why.causes", bar="why")
async def why(pane: Pane) -> None:
    def show(explanation: Explanation) -> None:
        title = f"Why {explanation.diagnosis.subject}"
        pane.app.push_screen(TextDialog(title, cause_lines(explanation, in_full=True)))

    explain_then(pane, show)


def _can_fix(pane: Pane) -> bool:
    return pane.can(Ability.EDIT) and isinstance(pane.subject, JobId)


@live_key("f", "preview the fix, for the job or its group", "why.fix", when=_can_fix)
async def fix(pane: Pane) -> None:
    await propose_fix(pane)


async def propose_fix(pane: Pane, rule: str | None = None) -> None:
    """Offer the fix for the cause that `rule` names, or else for the job's first cause."""
    pool_state, job = pane.pool_state, pane.subject
    if pool_state is None or not isinstance(job, JobId):
        return
    chosen = pane.chosen_jobs() or [job]
    first = job if job in chosen else min(chosen)
    finished = pane.navigator.finished_job(first)

    def whole() -> Job:
        return finished or pool_state.whole_job(first)

    alone = ActionOption(lambda _: preview_fix(pool_state, whole(), [first], rule), f"job {first}")
    if len(chosen) > 1:
        label = f"these {pluralize(len(chosen), 'job')}"
        group = ActionOption(lambda _: preview_fix(pool_state, whole(), chosen, rule), label)
        await pane.propose(group, alone)
    else:
        label = "every job like it"
        every = ActionOption(lambda _: preview_fix_everywhere(pool_state, whole()), label)
        await pane.propose(alone, every)


ALL = (why, fix)
