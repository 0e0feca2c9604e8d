"""The questions of an SSH login: an unknown host key, a passphrase, a password or a code."""

import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.containers import VerticalScroll
from textual.widgets import Input

from condor_tui.tui.dialogs.dialog import Dialog
from condor_tui.tui.runtime.tasks import on_loop
from condor_tui.tui.widgets.editor import edit_in_order
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.transport.ssh.connection import Challenge, ReplyKind


class _LoginInput(Input):
    async def on_key(self, event: events.Key) -> None:
        await edit_in_order(self, Input.BINDINGS, event)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return key not in ("enter", "escape")


class LoginDialog(Dialog[str]):
    BINDINGS = key_list(
        key("enter", "answer", "answer", "login.answer", bar="answer"),
        key("escape", "close", "give up", "dialog.close", bar="give up"),
    )

    def __init__(self, challenge: Challenge) -> None:
        super().__init__(f"SSH to {challenge.host}")
        self._challenge = challenge
        self._field = _LoginInput(password=challenge.reply is ReplyKind.SECRET, compact=True)
        self._field.cursor_blink = False
        question = VerticalScroll(PlainText(*challenge.text.splitlines()), can_focus=False)
        self.body, self.first_focus = [question, self._field, self.problem_line], self._field

    def action_answer(self) -> None:
        typed = self._field.value
        is_choice = typed.strip().lower() in ("yes", "no") or typed.strip().startswith("SHA256:")
        if self._challenge.reply is ReplyKind.YES_OR_NO and not is_choice:
            self.show_problem("type yes or no")
        else:
            self.finish(typed)


class LoginPrompter:
    """Lets one pool's threads put questions to the user, until that pool is left."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._one_at_a_time = threading.Lock()
        self._answer: Future[str | None] = Future()
        self._is_closed = False

    def __call__(self, challenge: Challenge) -> str | None:
        with self._one_at_a_time:
            self._answer = Future()
            if self._is_closed:
                return None
            on_loop(self._app, lambda: self._show(challenge))
            return self._answer.result()

    def _show(self, challenge: Challenge) -> None:
        if not self._is_closed:
            self._app.push_screen(LoginDialog(challenge), self._take)

    def _take(self, answer: str | None) -> None:
        with suppress(InvalidStateError):
            self._answer.set_result(answer)

    def close(self) -> None:
        self._is_closed = True
        self._take(None)
