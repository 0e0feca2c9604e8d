"""The keys that act on jobs, for any pane that has some chosen."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.previews import preview_jobs
from condor_tui.tui.data.subjects import slot_of
from condor_tui.tui.data.table.filters import read_assignment
from condor_tui.tui.dialogs.prompt import Prompt
from condor_tui.tui.panes.job_page_keys import StoryKeys
from condor_tui.tui.widgets.key_bar import key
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


def _read_priority(text: str) -> SetPriority:
    try:
        number = int(text)
    except ValueError:
        raise ValueError("write a whole number, such as 10 or -5") from None
    return SetPriority(number)


class JobKeys(StoryKeys):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("h", "hold", "hold", "job.hold", bar="hold"),
        key("r", "release", "release", "job.release", bar="release"),
        key("x,delete", "remove", "remove", "job.remove", bar="remove"),
        key("v", "vacate", "vacate: stop the run, and queue the job again", "job.vacate"),
        key("e", "edit", "edit an attribute", "job.edit"),
        key("p", "prioritise", "set the priority", "job.priority"),
        key("m", "machine", "go to the job's machine", "job.machine"),
    ]
    NEEDS: ClassVar[dict[str, Ability]] = {
        "hold": Ability.HOLD,
        "release": Ability.RELEASE,
        "remove": Ability.REMOVE,
        "vacate": Ability.VACATE,
        "edit": Ability.EDIT,
        "prioritise": Ability.PRIORITY,
    }

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in self.NEEDS and self.pool_state and self.subject in self.pool_state.finished:
            return self.subject in self.pool_state.snapshot.job_by_id and self.can(
                self.NEEDS[action]
            )
        return super().check_action(action, parameters)

    def edit_to_offer(self) -> str:
        return ""

    def refs_of(self, ids: Sequence[JobId]) -> Sequence[JobId | JobRef]:
        """A factory stands for its whole cluster."""
        return [
            JobRef(each.cluster, None, each.schedd) if each.is_factory else each for each in ids
        ]

    def _way(
        self, ids: Sequence[JobId], make: Callable[[str], JobAction], label: str = ""
    ) -> ActionOption:
        assert self.pool_state
        pool, takes_reason = self.pool_state.pool, make in (Hold, Release, Remove)
        refs = self.refs_of(ids)
        return ActionOption(
            lambda reason: preview_jobs(pool, make(reason), refs), label, takes_reason
        )

    async def _propose(self, make: Callable[[str], JobAction]) -> None:
        if ids := self.chosen_jobs():
            await self.host.propose([self._way(ids, make)], self.after_acting)

    async def _ask_then_propose(self, prompt: Prompt[JobAction]) -> None:
        # Taken now, because the cursor's job may leave the queue while the person types.
        ids = self.chosen_jobs()

        async def propose(action: JobAction | None) -> None:
            if action:
                await self.host.propose([self._way(ids, lambda _: action)], self.after_acting)

        if ids:
            await self.app.push_screen(prompt, propose)

    async def action_hold(self) -> None:
        await self._propose(Hold)

    async def action_release(self) -> None:
        await self._propose(Release)

    async def action_remove(self) -> None:
        await self._propose(Remove)

    async def action_vacate(self) -> None:
        if ids := self.chosen_jobs():
            gentle = self._way(ids, lambda _: Vacate(), "let it save its work")
            fast = self._way(ids, lambda _: Vacate(fast=True), "kill it at once")
            await self.host.propose([gentle, fast], self.after_acting)

    async def action_edit(self) -> None:
        hint = "NAME = EXPRESSION, such as RequestMemory = 4096. A preview follows."
        await self._ask_then_propose(
            Prompt("Edit", hint, lambda text: Edit(*read_assignment(text)), self.edit_to_offer())
        )

    async def action_prioritise(self) -> None:
        hint = "Among one user's jobs, the higher number runs first. A preview follows."
        await self._ask_then_propose(Prompt("Priority", hint, _read_priority))

    def action_machine(self) -> None:
        if self.pool_state and isinstance(self.subject, JobId):
            job = self.pool_state.snapshot.job_by_id.get(self.subject)
            if slot := job and slot_of(job, self.pool_state.snapshot):
                self.host.show_slot(slot.name)
            else:
                self.say(f"Job {self.subject} is on none of the pool's machines.")
