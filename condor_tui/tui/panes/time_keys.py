"""The keys that move through the recording. They work in every pane."""

from textual.binding import Binding

from condor_tui.common.times import parse_time
from condor_tui.tui.data.pool_state import Subject
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.runtime.rewinder import Rewinder
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.recording.moment import local_time

#: In seconds. A step goes to the nearest moment that is so far away.
_STEPS = {"back": -1, "on": 1, "jump-back": -900, "jump-on": 900}
_FORWARD = ("on", "jump-on", "next-change", "play", "now")
_HINT = "03:00, 90m for so long ago, or 2026-01-31 18:00."
_SPAN = " The recording runs from {} to {}."


def _key(keys: str, move: str, help: str, bar: str = "") -> Binding:
    return key(keys, f"rewind({move!r})", help, f"time.{move}", bar=bar)


ALL = (
    _key("comma", "back", "rewind: step back one moment", "rewind"),
    _key("full_stop", "on", "step forward one moment"),
    _key("left_curly_bracket", "jump-back", "jump back 15 minutes"),
    _key("right_curly_bracket", "jump-on", "jump forward 15 minutes"),
    _key("left_parenthesis", "last-change", "the job's or slot's previous change"),
    _key("right_parenthesis", "next-change", "the job's or slot's next change"),
    _key("at", "go", "go to a time that you type"),
    _key("plus", "play", "play forward, or stop"),
    _key("dollar_sign", "now", "return to now"),
)


def is_offered(move: str, rewinder: Rewinder, subject: Subject | None) -> bool:
    has_subject = subject is not None or not move.endswith("-change")
    is_coming = rewinder.recorded.wait is not None and move not in _FORWARD
    return has_subject and (is_coming or rewinder.can_step(later=move in _FORWARD))


async def press(move: str, rewinder: Rewinder, subject: Subject | None) -> None:
    if move in _STEPS:
        rewinder.step(_STEPS[move])
    elif move == "go":
        await _ask_for_time(rewinder)
    elif move == "play":
        rewinder.play()
    elif move == "now":
        rewinder.go_to(None)
    elif subject:
        rewinder.go_to_change(subject, backwards=move == "last-change")


async def _ask_for_time(rewinder: Rewinder) -> None:
    def read(text: str) -> int:
        """The moment's time, or 0 for the present."""
        assert recording
        if wait:
            wait()
        typed = parse_time(text, now)
        return 0 if typed == now else recording.moment_at(typed).time

    recording, now, moments = rewinder.recorded.recording, rewinder.now, rewinder.moments
    wait, hint = rewinder.recorded.wait, _HINT
    if moments:
        hint += _SPAN.format(local_time(moments[0].time), local_time(moments[-1].time))
    prompt = Prompt("Go to a time", hint, read, is_expression=False)
    await prompt.open(lambda time: rewinder.go_to(time or None))
