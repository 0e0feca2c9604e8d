"""The what-if of a past period: asking for a replay, and drawing who gains and who loses."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from condor_tui.columns.impacts import replay_lines, replay_period
from condor_tui.common.parse_input import typed_settings
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.common.times import parse_period
from condor_tui.previews.preview import warning_lines
from condor_tui.tui.dialogs.dialog import Dialog, TextDialog
from condor_tui.tui.runtime.tasks import on_loop
from condor_tui.tui.widgets.editor import ExpressionEditor
from condor_tui.tui.widgets.key_bar import key, key_list, key_of
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.pools import Pool
from scheduler_core.usage.report import pool_time

if TYPE_CHECKING:
    from condor_tui.sources.look_ahead import LookAhead
    from scheduler_core.forecast.replay.report import ReplayReport

_HINT = (
    "Runs a period's jobs again under other settings, such as GROUP_QUOTA_physics=200, "
    "alice.PriorityFactor=100, alice.Ceiling=20, DB_LIMIT=5, node07.Count=0 or START. "
    "The pool is not changed."
)
_SETTING = re.compile(r'(?:"(?:\\.|[^"\\])*"|[^;\n])+')
_WIDEST_TEXT, _WIDTH_OF_FRAME = 105, 9
_MOST_USERS = 50


class ReplayPrompt(Dialog[None]):
    """It stays open under its answer, so that the next try begins from this one."""

    BINDINGS = key_list(
        key("enter", "accept", "run the replay", "prompt.accept", bar="replay"),
        key("tab", "app.focus_next", "the other box", "replay.next-box", bar="other box"),
    )

    def __init__(self, pool: Pool, look_ahead: Callable[[], "LookAhead"], settings: str) -> None:
        super().__init__("What if, over a past period")
        self._pool, self._look_ahead = pool, look_ahead
        self._is_working = False
        self._settings, self._period = ExpressionEditor(settings), ExpressionEditor("1d")
        self._settings.border_title = "Settings, with ; between them"
        self._period.border_title = "Period, such as 7d or 22:00 to 06:00"
        self.body = [PlainText([(_HINT, "muted")]), self._settings, self._period, self.problem_line]
        self.first_focus = self._settings

    def on_text_area_changed(self) -> None:
        if not self._is_working:
            self.problem_line.show([])

    def on_unmount(self) -> None:
        self.key_task.cancel()

    def _stop(self) -> None:
        self._is_working = False
        self.key_task.cancel()
        self.problem_line.show([])

    def action_close(self) -> None:
        if self._is_working:
            self._stop()
        else:
            self.finish()

    def action_accept(self) -> None:
        self._is_working = True
        self._show_step("Reading the history…")
        typed = self._settings.text
        work = partial(self._replay, self._period.text, typed)
        self.key_task.run(work, partial(self._show_report, typed), self.show_problem)

    def _replay(self, period: str, typed: str) -> "ReplayReport":
        from condor_tui.tui.runtime.child_process import in_child_process

        def progress(done: int, total: int) -> None:
            line = [*bar(done, total, 30), (f" {done / max(1, total):.0%}", "")]
            on_loop(self, partial(self._show_step, line))

        settings = typed_settings(filter(str.strip, _SETTING.findall(typed)))
        since, *until = re.split(r"(?i)\s+to\s+", period.strip(), maxsplit=1)
        now = pool_time(self._pool)
        times = parse_period(since, until[0] if until else None, now, now)
        compute = partial(in_child_process, progress=progress)
        return self._look_ahead().replay(*times, settings, compute)

    def _show_step(self, step: Line) -> None:
        if self._is_working:
            how_to_stop = [(f"{key_of(self, 'dialog.close')} stops it.", "muted")]
            self.problem_line.show([joined([step, how_to_stop], "  ")])

    def show_problem(self, problem: str) -> None:
        self._is_working = False
        super().show_problem(problem)

    def _show_report(self, typed: str, report: "ReplayReport") -> None:
        self._stop()
        width = min(_WIDEST_TEXT, self.size.width - _WIDTH_OF_FRAME)
        lines: list[Line] = [
            [(report.headline, "strong")],
            [(replay_period(report), "muted")],
            *warning_lines([*report.sources.failure_notes, *report.sources.warnings]),
            *replay_lines(report, width, _MOST_USERS),
            "",
            *(f"- {note}" for note in report.notes),
        ]
        self.app.push_screen(TextDialog(f"Replay: {typed.strip() or 'no change'}", lines))
