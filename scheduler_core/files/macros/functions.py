"""The macro language's functions, such as `$INT(name)` and `$Fnx(name)`."""

import math
import os
import re
from collections.abc import Callable
from random import SystemRandom
from typing import Protocol

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, Value, evaluate, to_text
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.files.macros.lines import excerpt
from scheduler_core.support.caching import bounded_cache

_FORMAT = re.compile(
    r"(?:[^%]|%%)*%[-+ #0]*\d{0,3}(?:\.\d{0,3})?(l{0,2})([a-zA-Z])(?:[^%]|%%)*", re.ASCII
)
_DIGITS = re.compile(r"[-+]?[0-9]{1,18}")
_OPERAND = re.compile(r"([1-9][0-9]{0,8}|0)(?![0-9])")
_ARITHMETIC = re.compile(rf"(?:{_OPERAND.pattern}|[-+*/% ]){{1,100}}")


class MacroError(ValueError):
    """A macro cannot be expanded. Whoever knows the file and line adds them."""


class MacroScope(Protocol):
    directory: str

    def value_of(self, name: str) -> str | None: ...


def constant_value(text: str) -> "Value | None":
    """What `text` comes to as a ClassAd expression; None if it is not one."""
    if _DIGITS.fullmatch(text):
        return int(text)
    numbers = None
    if _ARITHMETIC.fullmatch(text):
        # Sums such as $(Process) + 1 differ in their numbers only, so one parse serves them all.
        parts = _OPERAND.split(text)
        numbers = ClassAd({f"n{at}": Expr(parts[at]) for at in range(1, len(parts), 2)})
        text = "".join(f" n{at} " if at % 2 else part for at, part in enumerate(parts))
    expr = _expression(text)
    try:
        return None if expr is None else evaluate(expr, numbers)
    except BudgetExceeded:
        return None


@bounded_cache(256)
def _expression(text: str) -> Expr | None:
    expr = Expr(old_to_new(text))
    return None if expr.problem else expr


def constant_number(text: str) -> float | None:
    value = constant_value(text)
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def _argument(scope: MacroScope, text: str) -> str:
    """The value of the macro that an argument names, or else the argument itself."""
    value = scope.value_of(text.strip())
    return text.strip() if value is None else value


def _number(scope: MacroScope, text: str) -> float:
    text = _argument(scope, text)
    number = constant_number(text)
    if number is None:
        raise MacroError(f"{excerpt(text)} is not a number")
    return number


def _formatted(value: float | str, pattern: str, conversions: str) -> str:
    pattern = pattern.lstrip()
    match = _FORMAT.fullmatch(pattern)
    if match is None or match[2] not in conversions:
        raise MacroError(f"{excerpt(pattern)} is not a format such as %{conversions[0]}")
    return (pattern[: match.start(1)] + pattern[match.end(1) :]) % value


def _int(scope: MacroScope, body: str) -> str:
    name, _, pattern = body.partition(",")
    return _formatted(int(_number(scope, name)), pattern or "%d", "diuxXo")


def _real(scope: MacroScope, body: str) -> str:
    name, _, pattern = body.partition(",")
    text = _formatted(_number(scope, name), pattern or "%.16G", "fFeEgG")
    return text + ".0" if pattern and "." not in text else text


def _string(scope: MacroScope, body: str) -> str:
    name, _, pattern = body.partition(",")
    text = _argument(scope, name)
    value = constant_value(text)
    return _formatted(value if isinstance(value, str) else text, pattern or "%s", "s")


def _eval(scope: MacroScope, body: str) -> str:
    text = _argument(scope, body)
    value = constant_value(text)
    if value is None:
        return text
    return value if isinstance(value, str) else to_text(value)


def _substring(scope: MacroScope, body: str) -> str:
    name, *bounds = body.split(",")
    if len(bounds) not in (1, 2):
        raise MacroError("write $SUBSTR(name, start) or $SUBSTR(name, start, length)")
    start, *length = (int(_number(scope, bound)) for bound in bounds)
    rest = _argument(scope, name)[start:]
    return rest[: length[0]] if length else rest


def _choices(scope: MacroScope, text: str) -> list[str]:
    listed = text if "," in text else _argument(scope, text)
    return [choice.strip() for choice in listed.split(",")]


def _choice(scope: MacroScope, body: str) -> str:
    position, _, listed = body.partition(",")
    index, choices = int(_number(scope, position)), _choices(scope, listed)
    if not listed or not 0 <= index < len(choices):
        raise MacroError(f"its list has no item {index}; the first is 0")
    return choices[index]


def _random_integer(scope: MacroScope, body: str) -> str:
    match [int(_number(scope, part)) for part in body.split(",")]:
        case [low, high] if low <= high:
            return str(SystemRandom().randint(low, high))
        case [low, high, step] if low <= high and step > 0:
            return str(SystemRandom().randrange(low, high + 1, step))
    raise MacroError("write $RANDOM_INTEGER(least, most) or $RANDOM_INTEGER(least, most, step)")


def path_parts(scope: MacroScope, name: str, letters: str) -> str:
    """`$F`: p is the folder, each d one level of it, n the name, and x the extension."""
    path = scope.value_of(name.strip())
    if path is None:
        return ""
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "f" in letters:
        path = os.path.join(scope.directory, path.removeprefix("./"))
    if set(letters) & set("pdnx"):
        path = _chosen_parts(path, letters)
    if "w" in letters:
        path = path.replace("/", "\\")
    elif "u" in letters:
        path = path.replace("\\", "/")
    mark = "" if "q" not in letters else "'" if "a" in letters else '"'
    return mark + path + mark


def _chosen_parts(path: str, letters: str) -> str:
    cut = path.rfind("/") + 1
    folder, (stem, extension) = path[:cut], os.path.splitext(path[cut:])
    if "d" in letters:
        folder = "/".join(folder.split("/")[-letters.count("d") - 1 :])
    elif "p" not in letters:
        folder = ""
    if "x" in letters and (folder or "n" in letters):
        return folder + stem + extension
    if "n" in letters:
        return folder + stem
    if "x" in letters:
        return extension[1:] if "b" in letters else extension
    return folder.removesuffix("/") if "b" in letters else folder


FUNCTIONS: dict[str, Callable[[MacroScope, str], str]] = {
    "BASENAME": lambda scope, body: path_parts(scope, body, "nx"),
    "CHOICE": _choice,
    "DIRNAME": lambda scope, body: path_parts(scope, body, "p"),
    "EVAL": _eval,
    "INT": _int,
    "RANDOM_CHOICE": lambda scope, body: SystemRandom().choice(_choices(scope, body)),
    "RANDOM_INTEGER": _random_integer,
    "REAL": _real,
    "STRING": _string,
    "SUBSTR": _substring,
}
