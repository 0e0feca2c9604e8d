"""`if`, `elif`, `else` and `endif`."""

import operator
import re
from dataclasses import dataclass

from scheduler_core.files.macros.expand import Macros
from scheduler_core.files.macros.lines import FileError, Line, Place, excerpt

#: The release of HTCondor that `if version` compares with.
VERSION = (25, 14, 0)

_KEYWORD = re.compile(r"(if|elif|else|endif)(?:\s+(.*))?", re.IGNORECASE | re.ASCII)
_VERSION_TEST = re.compile(r"version\s*([<>]=?|==?|!=)\s*v?(\d{1,4}(?:\.\d{1,4}){1,2})")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.ASCII)
_WORDS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False, "": False}
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "=": operator.eq, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


@dataclass
class _Block:
    place: Place
    #: Whether no later branch may be taken.
    is_settled: bool
    is_active: bool = False
    has_else: bool = False


class Conditions:
    """The `if` blocks that are open in one file."""

    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._blocks: list[_Block] = []

    @property
    def is_active(self) -> bool:
        return not self._blocks or self._blocks[-1].is_active

    def take(self, line: Line) -> bool:
        """Act on the line, if it is one of the four keywords."""
        match = _KEYWORD.fullmatch(line.text)
        if match is None:
            return False
        keyword = match[1].lower()
        if keyword == "if":
            self._blocks.append(_Block(line.place, is_settled=not self.is_active))
        if not self._blocks:
            raise FileError(line.place, f"this {keyword} has no if before it")
        block = self._blocks[-1]
        if keyword == "endif":
            self._blocks.pop()
            return True
        if block.has_else:
            raise FileError(line.place, f"{keyword} cannot follow else")
        block.has_else = keyword == "else"
        block.is_active = not block.is_settled and (
            block.has_else or self._is_true(match[2] or "", line.place)
        )
        block.is_settled |= block.is_active
        return True

    def finish(self) -> None:
        if self._blocks:
            raise FileError(self._blocks[-1].place, "this if has no endif")

    def _is_true(self, raw: str, place: Place) -> bool:
        text = self._macros.expand(raw, place).strip().lower()
        answer = self._answer(text.removeprefix("!").strip()) if raw else None
        if answer is None:
            raise FileError(
                place,
                f"{excerpt(text)} is not a condition; write true, false, a number, defined NAME "
                "or version >= X.Y, and work out anything else with $INT(NAME)",
            )
        return answer != text.startswith("!")

    def _answer(self, text: str) -> bool | None:
        if text in _WORDS:
            return _WORDS[text]
        if _NUMBER.fullmatch(text):
            return float(text) != 0
        if match := _VERSION_TEST.fullmatch(text):
            wanted = tuple(map(int, match[2].split(".")))
            return bool(_COMPARISONS[match[1]](VERSION[: len(wanted)], wanted))
        match text.split():
            case ["defined"]:
                return False
            case ["defined", "use", _]:
                return True
            case ["defined", name]:
                self._macros.used.add(name)
                setting = self._macros.find(name)
                is_constant = name in _WORDS or _NUMBER.fullmatch(name) is not None
                return bool(setting.raw) if setting else is_constant
        return None
