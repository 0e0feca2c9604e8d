"""The syntax of the `Arguments` and `Environment` attributes: words, with single quotes."""

import re
from collections.abc import Iterable

_PLAIN_WORD = re.compile(r"[^ \t\r\n]+")
_WORD = re.compile(r"(?>(?:[^ \t\r\n']|'(?>(?:[^']|'')*)')+)|(')")
_QUOTED = re.compile(r"'((?>(?:[^']|'')*))'")
_NEEDS_QUOTES = re.compile(r"[ \t\r\n']+")


def split_arguments(text: str, *, quoting: bool = True) -> list[str]:
    """The words of `text`. The older `Args` has no quoting. Raises ValueError."""
    if not quoting or "'" not in text:
        return _PLAIN_WORD.findall(text)
    words = []
    for word in _WORD.finditer(text):
        if word[1]:
            raise ValueError("a single quote is not closed; inside quotes, write '' for one")
        words.append(_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word[0]))
    return words


def join_arguments(words: Iterable[str]) -> str:
    def quoted(run: re.Match[str]) -> str:
        return "'" + run[0].replace("'", "''") + "'"

    return " ".join(_NEEDS_QUOTES.sub(quoted, word) or "''" for word in words)
