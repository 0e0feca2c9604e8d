"""ClassAd text as it is typed: colours and completions, which must work before it parses."""

import re
from collections.abc import Iterable

from condor_tui.common.styled_text import Span
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.functions.registry import BUILTINS
from scheduler_core.classad.syntax.strings import KEYWORDS, STRING_PATTERN, is_plain_name
from scheduler_core.classad.values import to_bytes
from scheduler_core.support.caching import bounded_cache

_TOKEN = re.compile(
    rf"""(?P<string>{STRING_PATTERN}|".*)
    |(?P<muted>/\*.*?\*/|//.*|\b(?:my|target)\.)
    |(?P<number>\b(?:true|false|undefined|error)\b|(?<![\w.])\.?[0-9][0-9.]*(?:e[-+]?[0-9]+)?)
    |(?P<accent>&&|\|\||=[?!]=|[=!<>]=|[<>!?:]|\bis(?:nt)?\b)
    |(?P<function>\b[a-z_]\w*(?=\s*\())""",
    re.VERBOSE | re.IGNORECASE,
)
_UNFINISHED_NAME = re.compile(r"(?<![\w.])(?:(my|target)\.(\w*)|([a-z_]\w*))$", re.IGNORECASE)
_STRING = re.compile(STRING_PATTERN)


@bounded_cache(512)
def coloured(text: str) -> tuple[Span, ...]:
    line: list[Span] = []
    end = 0
    for token in _TOKEN.finditer(text):
        line += [(text[end : token.start()], ""), (token[0], token.lastgroup or "")]
        end = token.end()
    return (*line, (text[end:], ""))


def editable(expr: Expr) -> str:
    """The same expression, with what an editor would mangle in its strings spelled as escapes."""

    def escaped(char: str) -> str:
        return char if char.isprintable() else "".join(f"\\{byte:03o}" for byte in to_bytes(char))

    if expr.text.isprintable():
        return expr.text
    return _STRING.sub(lambda string: "".join(map(escaped, string[0])), expr.text)


def completions(before: str, my: ClassAd | None, target: ClassAd | None) -> tuple[str, list[str]]:
    """The unfinished name that `before` ends with, and the names that it may become."""
    match = _UNFINISHED_NAME.search(before[-100:])
    if match is None or '"' in _STRING.sub("", before):
        return "", []
    scope, stem = (match[1] or "").lower(), match[2] or match[3] or ""
    ads = {"my": [my], "target": [target], "": [my, target]}[scope]
    names: Iterable[str] = [name for ad in ads for name in ad or () if is_plain_name(name)]
    if not scope:
        functions = [builtin.name + "(" for builtin in BUILTINS.values()]
        names = ["TARGET.", "MY.", *names, *functions, *KEYWORDS]
    found = {name.lower(): name for name in names if name.lower().startswith(stem.lower())}
    return stem, sorted(found.values(), key=lambda name: (len(name), name.lower()))
