"""One job's view of a submit file: its keys, expanded and checked."""

import getpass
import math
import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias, TypeVar

from scheduler_core.classad import Expr, Storable
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.files.macros.expand import Macros, Setting
from scheduler_core.files.macros.functions import constant_number
from scheduler_core.files.macros.lines import FileError, Place, excerpt

Attributes: TypeAlias = Mapping[str, Storable]
MaybeStorable: TypeAlias = "Storable | None"
#: Makes some of a job's attributes. It depends on nothing but the keys that it reads, so one that
#: read no per-job variable need not run again. The first key that it asks for is its origin.
SubmitStep: TypeAlias = "Callable[[Description], Attributes]"

_Value = TypeVar("_Value")
_SIZE = re.compile(
    r"((?=\.?\d)\d{0,15}(?:\.\d{0,15})?)\s*(?:([kmgt])b?)?", re.IGNORECASE | re.ASCII
)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


@dataclass(frozen=True)
class Submitter:
    directory: Path = field(default_factory=Path.cwd)
    environment: Mapping[str, str] = field(default_factory=os.environ.copy)
    now: int = field(default_factory=lambda: int(time.time()))
    name: str = field(default_factory=_login_name)


class Description:
    """Reads a job's keys by any of their spellings. One that expands to nothing is not given."""

    def __init__(self, macros: Macros, submitter: Submitter, *, checks_files: bool) -> None:
        self.macros = macros
        self.submitter = submitter
        self.checks_files = checks_files
        #: The queue statement, which is blamed for what no key is.
        self.place = Place("")
        self.warnings: dict[str, FileError] = {}
        #: The spellings of each key that was asked for, in order.
        self.asked: dict[tuple[str, ...], None] = {}
        self.absolute = cache(lambda name: os.path.normpath(os.path.join(macros.directory, name)))
        self.is_folder = cache(os.path.isdir)
        self.kilobytes = cache(_kilobytes)

    def can_check(self, path: str) -> bool:
        """Whether `path` must exist now. A `$$()` in it gets its value only from the slot."""
        return self.checks_files and "$$(" not in path

    def given_keys(self) -> list[str]:
        """The keys that are set, in lower case. A queue statement's variable can be a key too."""
        return [*self.macros.settings, *self.macros.variables]

    def setting(self, *keys: str) -> Setting | None:
        return next(filter(None, map(self.macros.settings.get, keys)), None)

    def text(self, *keys: str) -> str:
        macros = self.macros
        self.asked[keys] = None
        for key in keys:
            if key in macros.variables:
                text = macros.expand(f"$({key})", self.place)
            elif setting := macros.settings.get(key):
                macros.note_use(key)
                text = macros.expand(setting.raw, setting.place or self.place)
            else:
                continue
            if text := text.strip(" \t\n"):
                return text
        return ""

    def unquoted(self, *keys: str) -> str:
        text = self.text(*keys)
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text

    def flag(self, *keys: str) -> bool | None:
        number = self._number(keys, "true or false")
        return None if number is None else bool(number)

    def integer(self, *keys: str) -> int | None:
        number = self._number(keys, "a whole number")
        return None if number is None else int(number)

    def _number(self, keys: tuple[str, ...], wanted: str) -> float | None:
        text = self.text(*keys)
        number = constant_number(text) if text else None
        if text and (number is None or abs(number) >= 2**63):
            raise self.error(keys, f"{excerpt(text)} is not {wanted}")
        return number

    def choice(self, choices: tuple[str, ...], *keys: str) -> str:
        """Read a key that must be one of `choices`, which are in capitals, or else empty."""
        text = self.text(*keys)
        if text and text.upper() not in choices:
            raise self.error(keys, f"{excerpt(text)} is not one of {', '.join(choices)}")
        return text.upper()

    def expr(self, *keys: str) -> Expr | None:
        return self._expr(keys, self.text(*keys))

    def _expr(self, keys: tuple[str, ...], text: str) -> Expr | None:
        if not text:
            return None
        expr = Expr(old_to_new(text))
        if expr.problem:
            problem = f"{excerpt(text)} is not an expression: {expr.problem.problem}"
            if re.fullmatch(r"\[[^=]*\]", text):
                problem += '; a list is written {"a", "b"}'
            elif keys[0].lower().startswith("my.") and '"' not in text:
                problem += "; text needs double quotes"
            raise self.error(keys, problem)
        return expr

    def size(self, unit: int, *keys: str) -> int | Expr | None:
        """An amount such as "2 GB", rounded up to `unit` bytes, or else an expression."""
        return self._size(unit, keys, self.text(*keys))

    def sizes(self, unit: int, *keys: str) -> list[int | Expr]:
        """Amounts with commas between them. Only the last may be an expression."""
        parts = self.text(*keys).split(",")
        count = len([*takewhile(lambda part: _SIZE.fullmatch(part.strip()), parts)])
        texts = (*parts[:count], ",".join(parts[count:]))
        amounts = (self._size(unit, keys, text.strip()) for text in texts)
        return [amount for amount in amounts if amount is not None]

    def _size(self, unit: int, keys: tuple[str, ...], text: str) -> int | Expr | None:
        if match := _SIZE.fullmatch(text):
            scale = 1024 ** ("kmgt".index(match[2].lower()) + 1) if match[2] else unit
            whole, _, decimals = match[1].partition(".")
            amount: int = -(-int(whole + decimals) * scale // (unit * 10 ** len(decimals)))
            if amount >= 2**63:
                raise self.error(keys, f"{excerpt(text)} is too large")
            return amount
        if text[:1].isdigit() and Expr(text).problem:
            raise self.error(keys, f"{excerpt(text)} is not a size; write one such as 1.5 GB")
        return self._expr(keys, text)

    def parsed(self, keys: tuple[str, ...], parse: Callable[[str], _Value], text: str) -> _Value:
        try:
            return parse(text)
        except ValueError as error:
            raise self.error(keys, str(error)) from None

    def error(self, keys: tuple[str, ...], problem: str) -> FileError:
        setting = self.setting(*keys)
        if setting is None:
            return FileError(self.place, f"{keys[0]}: {problem}")
        return FileError(setting.place or self.place, f"{setting.name}: {problem}")

    def warn(self, keys: tuple[str, ...], problem: str) -> None:
        """Warn about a key, once however many jobs there are."""
        self.warnings.setdefault(keys[0], self.error(keys, problem))


def given(**attributes: MaybeStorable) -> dict[str, Storable]:
    return {name: value for name, value in attributes.items() if value not in (None, "")}


def _kilobytes(path: str) -> int | None:
    """The size of a file or of all that is in a folder; None if there is no such thing."""
    if not os.path.exists(path):
        return None
    inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    files = filter(os.path.isfile, inside or [path])
    return math.ceil(sum(map(os.path.getsize, files)) / 1024)
