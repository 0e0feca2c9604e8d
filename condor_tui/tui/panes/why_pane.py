"""A pane that says why its subject is as it is, and offers the fix."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.actions.confirm import Way
from condor_tui.tui.actions.fix_preview import preview_fix, preview_fix_everywhere
from condor_tui.tui.data.diagnosis_cache import Explanation
from condor_tui.tui.data.diagnosis_text import brief_lines, cause_lines, proof_question
from condor_tui.tui.data.pool_state import Reading
from condor_tui.tui.data.styled_text import Line
from condor_tui.tui.dialogs.text_dialog import Reader
from condor_tui.tui.panes.pane import Host, Pane
from condor_tui.tui.runtime.tasks import Lane
from condor_tui.tui.widgets.key_bar import key, key_of
from condor_tui.tui.widgets.why_panel import Why
from scheduler_core.model import Ability, JobId
from scheduler_core.model.units import counted


class Explained(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("w", "why", "why: every cause, in full", "why.causes", bar="why"),
        key("f", "fix", "preview the fix, for the job or its group", "why.fix"),
    ]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.why = Why(host.analyst, self.why_lines)
        self._explain_lane = Lane(self)

    @property
    def fix_key(self) -> str:
        return key_of(self, "why.fix")

    def why_lines(self, explanation: Explanation) -> list[Line]:
        return brief_lines(explanation, self.fix_key)

    def follow_subject(self) -> None:
        if self.display:
            self.why.follow(self.reading, self.subject)

    def on_table_moved(self) -> None:
        self.follow_subject()

    def show_reading(self, reading: Reading) -> None:
        super().show_reading(reading)
        self.follow_subject()

    def after_acting(self) -> None:
        super().after_acting()
        self.why.refresh_soon()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix":
            return self.can(Ability.EDIT) and isinstance(self.subject, JobId)
        return super().check_action(action, parameters)

    def _explain_then(self, then: Callable[[Explanation], object]) -> None:
        if (reading := self.reading) and (subject := self.subject):

            def use(explanation: Explanation) -> None:
                if self.display and self.screen.is_active and subject == self.subject:
                    then(explanation)

            self._explain_lane.run(
                lambda: self.host.analyst.explain(reading, subject), use, self.say
            )

    def action_why(self) -> None:
        def read(explanation: Explanation) -> None:
            title = f"Why {explanation.diagnosis.subject}"
            self.app.push_screen(Reader(title, cause_lines(explanation, in_full=True)))

        self._explain_then(read)

    def show_proof(self) -> None:
        self._explain_then(lambda explanation: self.host.debug(proof_question(explanation)))

    def fix_ways(self, reading: Reading, job: JobId, rule: str | None = None) -> Sequence[Way]:
        chosen = self.chosen_jobs() or [job]
        first = job if job in chosen else min(chosen)
        alone = Way(lambda _: preview_fix(reading, first, [first], rule), f"job {first}")
        if len(chosen) > 1:
            label = f"these {counted(len(chosen), 'job')}"
            return [Way(lambda _: preview_fix(reading, first, chosen, rule), label), alone]
        return [alone, Way(lambda _: preview_fix_everywhere(reading, first), "every job like it")]

    async def action_fix(self) -> None:
        if self.reading and isinstance(self.subject, JobId):
            await self.host.propose(self.fix_ways(self.reading, self.subject), self.after_acting)
