"""The keys that lead from a job to its output and its timeline."""

from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.panes.pane import Pane
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.model import JobId


class StoryKeys(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("l", "output", "logs: follow its output, error or event log", "job.logs", bar="logs"),
        key("t", "timeline", "timeline: the job's story", "job.timeline", bar="timeline"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "output" and not (self.pool_state and self.pool_state.pool.info.is_live):
            return False
        if action in ("output", "timeline") and isinstance(self.subject, str):
            return False
        return super().check_action(action, parameters)

    def action_output(self) -> None:
        if isinstance(self.subject, JobId):
            self.host.show_output(self.subject)

    def action_timeline(self) -> None:
        if isinstance(self.subject, JobId):
            self.host.show_timeline(self.subject)
