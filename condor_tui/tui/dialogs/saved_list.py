"""A list of what is kept in the settings file, with keys that change it."""

from collections.abc import Callable
from functools import cached_property

from textual.app import ComposeResult

from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.dialogs.prompt import Prompt
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.plain_text import PlainText


class SavedList(ListDialog):
    @cached_property
    def _problem(self) -> PlainText:
        return PlainText(classes="problem")

    @cached_property
    def _lane(self) -> LatestTask:
        return LatestTask(self)

    def compose_body(self) -> ComposeResult:
        yield from super().compose_body()
        yield self._problem

    def complain(self, problem: str) -> None:
        self._problem.show([[(f"✗ {problem}", "bad")]])

    def write(self, work: Callable[[], object]) -> None:
        self._lane.run(work, self._list_again, self.complain)

    def ask(self, title: str, hint: str, save: Callable[[str], object], text: str = "") -> None:
        """Asks for a name, and gives it to `save` off the loop."""

        def read(name: str) -> object:
            if not name.strip():
                raise ValueError("type a name")
            return save(name.strip())

        self.app.push_screen(Prompt(title, hint, read, text, is_expression=False), self._list_again)

    def _list_again(self, _: object) -> None:
        self._problem.show([])
        self._rows.rebuild()
