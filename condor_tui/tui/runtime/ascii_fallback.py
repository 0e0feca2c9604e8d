"""ASCII for a terminal that lacks UTF-8, and the clipboard through tmux and screen."""

import base64
import os
import re
import sys
import unicodedata
from functools import cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_LOOK_ALIKES = {
    "-": "─╌—–−╸▃▄", "=": "━", "|": "│┃‖▐├", "`": "└", "+": "┌┐┘┤┬┴┼╭╮╰╯┏┓┗┛◇✓▸", ">": "▌»›→≥▶",
    "<": "←≤", "^": "▲↑▅▆", "v": "▼▾▽↓", "*": "●◆•", "o": "○", "#": "■█▉▊▋▇", "_": "▁",
    ".": "░·▂", "~": "…≈", "x": "✗×", "!": "≠⚠", ":": "▍▎▏", '"': "“”", "'": "‘’", " ": "\xa0",
}  # fmt: skip
_IN_ASCII = {sign: plain for plain, signs in _LOOK_ALIKES.items() for sign in signs}
#: The longest string that screen passes on.
_SCREEN_PIECE = 200


def takes_only_ascii() -> bool:
    """Whether the user's locale lacks UTF-8. Python's own does not tell: it turns C to UTF-8."""
    named = {name: os.environ.get(name, "") for name in ("LC_ALL", "LC_CTYPE", "LANG")}
    if sys.flags.utf8_mode and named["LC_CTYPE"] == "C.UTF-8":
        del named["LC_CTYPE"]
    locale = next(filter(None, named.values()), "")
    # With no locale at all, a terminal of today takes UTF-8, but screen does not.
    return not re.search("(?i)utf-?8", locale) if locale else "STY" in os.environ


@cache
def _plain(character: str) -> str:
    if character in _IN_ASCII:
        return _IN_ASCII[character]
    base = unicodedata.normalize("NFD", character)[0]
    return base if base.isascii() else "?" * cell_len(character)


class AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            each if each.text.isascii() else each._replace(text="".join(map(_plain, each.text)))
            for each in segments
        ]


def clipboard_request(text: str) -> str:
    """OSC 52, which reaches the clipboard of the machine that the user sits at."""
    encoded = base64.b64encode(text.encode("utf-8", "surrogateescape")).decode()
    request = f"\x1b]52;c;{encoded}\a"
    if "TMUX" in os.environ:
        # tmux takes the first with `set-clipboard on`, and the second with `allow-passthrough on`.
        return f"{request}\x1bPtmux;\x1b{request}\x1b\\"
    if "STY" in os.environ:
        starts = range(0, len(request), _SCREEN_PIECE)
        return "".join(f"\x1bP{request[at : at + _SCREEN_PIECE]}\x1b\\" for at in starts)
    return request
