"""String literals in the two syntaxes: new has C's escapes, old has only `\\"`."""

import re

from scheduler_core.classad.values import from_bytes, to_bytes

STRING_PATTERN = r'"[^"\\]*(?:\\.[^"\\]*)*"'
NAME_PATTERN = r"[A-Za-z_][A-Za-z0-9_]*"
KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt"})

_NAME = re.compile(NAME_PATTERN)
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_LETTERS = {control: letter for letter, control in _CONTROLS.items()}
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))", re.DOTALL)
_NEEDS_ESCAPE = re.compile(r"[\x00-\x1f\x7f-\x9f\\\"'\udc80-\udcff]")
_NEEDS_ESCAPE_IN_ASCII = re.compile(r"[^ -~]|[\\\"']")
# A quote that follows a backslash is part of the string, unless it ends the line.
_OLD_STRING = re.compile(r'"((?>(?:\\"(?!\s*$)|[^"])*))"')


def unescape(body: str) -> str:
    """The value of the text between the quotes of a new-syntax literal."""

    def replace(match: re.Match[str]) -> str:
        if match[1]:
            return from_bytes(bytes([int(match[1], 8)]))
        return _CONTROLS.get(match[2], match[2])

    return from_bytes(to_bytes(_ESCAPE.sub(replace, body))) if "\\" in body else body


def quote(text: str, *, mark: str = '"', ascii_only: bool = False) -> str:
    """`text` as a new-syntax literal."""

    def escape(match: re.Match[str]) -> str:
        char = match[0]
        if char in "\"'" and char != mark:
            return char
        if char in ("\\", mark):
            return "\\" + char
        if char in _LETTERS:
            return "\\" + _LETTERS[char]
        return "".join(f"\\{byte:03o}" for byte in to_bytes(char))

    pattern = _NEEDS_ESCAPE_IN_ASCII if ascii_only else _NEEDS_ESCAPE
    return mark + pattern.sub(escape, text) + mark


def quote_old(text: str, *, ends_line: bool) -> str:
    """`text` in old syntax, which cannot spell a line break, nor a last backslash in mid-line.

    Such a string is handed to `eval`, which reads new syntax, so the value is never lost.
    """
    if "\n" in text or "\r" in text or (text.endswith("\\") and not ends_line):
        spelled = quote(text)
        if text.endswith("\\"):
            spelled = spelled[:-3] + '\\134"'
        return f"eval({quote_old(spelled, ends_line=False)})"
    return '"' + text.replace('"', '\\"') + '"'


def old_to_new(source: str) -> str:
    """Respell the string literals of an old-syntax expression in new syntax."""
    if "\\" not in source:
        return source
    return _OLD_STRING.sub(lambda match: quote(match[1].replace('\\"', '"')), source)


def is_plain_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None and name.lower() not in KEYWORDS


def quote_name(name: str) -> str:
    return name if is_plain_name(name) else quote(name, mark="'")
