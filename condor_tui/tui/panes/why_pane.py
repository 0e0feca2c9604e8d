"""A pane that says why its subject is as it is, and offers the fix."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.fix_preview import preview_fix, preview_fix_everywhere
from condor_tui.tui.data.diagnosis_cache import Explanation
from condor_tui.tui.data.diagnosis_text import brief_lines, cause_lines, proof_question
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.common.styled_text import Line
from condor_tui.tui.dialogs.text_dialog import TextDialog
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.key_bar import key, key_of
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import Ability, JobId
from scheduler_core.model.units import pluralize


class Explained(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("w", "why", "why: every cause, in full", "why.causes", bar="why"),
        key("f", "fix", "preview the fix, for the job or its group", "why.fix"),
    ]

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.why = WhyPanel(host.diagnosis_cache, self.why_lines)
        self._explain_lane = LatestTask(self)

    @property
    def fix_key(self) -> str:
        return key_of(self, "why.fix")

    def why_lines(self, explanation: Explanation) -> list[Line]:
        return brief_lines(explanation, self.fix_key)

    def follow_subject(self) -> None:
        if self.display:
            self.why.follow(self.pool_state, self.subject)

    def on_table_moved(self) -> None:
        self.follow_subject()

    def show_reading(self, pool_state: PoolState) -> None:
        super().show_reading(pool_state)
        self.follow_subject()

    def after_acting(self) -> None:
        super().after_acting()
        self.why.refresh_soon()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix":
            return self.can(Ability.EDIT) and isinstance(self.subject, JobId)
        return super().check_action(action, parameters)

    def _explain_then(self, then: Callable[[Explanation], object]) -> None:
        if (pool_state := self.pool_state) and (subject := self.subject):

            def use(explanation: Explanation) -> None:
                if self.display and self.screen.is_active and subject == self.subject:
                    then(explanation)

            self._explain_lane.run(
                lambda: self.host.diagnosis_cache.explain(pool_state, subject), use, self.say
            )

    def action_why(self) -> None:
        def read(explanation: Explanation) -> None:
            title = f"Why {explanation.diagnosis.subject}"
            self.app.push_screen(TextDialog(title, cause_lines(explanation, in_full=True)))

        self._explain_then(read)

    def show_proof(self) -> None:
        self._explain_then(lambda explanation: self.host.debug(proof_question(explanation)))

    def fix_ways(
        self, pool_state: PoolState, job: JobId, rule: str | None = None
    ) -> Sequence[ActionOption]:
        chosen = self.chosen_jobs() or [job]
        first = job if job in chosen else min(chosen)
        alone = ActionOption(
            lambda _: preview_fix(pool_state, first, [first], rule), f"job {first}"
        )
        if len(chosen) > 1:
            label = f"these {pluralize(len(chosen), 'job')}"
            return [
                ActionOption(lambda _: preview_fix(pool_state, first, chosen, rule), label),
                alone,
            ]
        return [
            alone,
            ActionOption(lambda _: preview_fix_everywhere(pool_state, first), "every job like it"),
        ]

    async def action_fix(self) -> None:
        if self.pool_state and isinstance(self.subject, JobId):
            await self.host.propose(self.fix_ways(self.pool_state, self.subject), self.after_acting)
