"""HTCondor's JSON form, where an expression is the string `"\\/Expr(text)\\/"`."""

import json
import math
import re
from typing import Any

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.base_reader import AdFile, AdReader, Unfinished, starts_of
from scheduler_core.classad.formats.layout_cache import Frame
from scheduler_core.classad.formats.text_window import BANNER, TextWindow
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.stack import may_recurse
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.literals import write_literal
from scheduler_core.classad.syntax.strings import quote_name
from scheduler_core.classad.values import NOT_TEXT, UNDEFINED, RelTime, Scalar
from scheduler_core.support.caching import cached_by_text

# Only the escaped slashes mark an expression, and decoding would erase them. The first slash
# is swapped for a zero byte, which no ClassAd string can hold.
_OPENING = re.compile(r'\\/Expr\((?<="\\/Expr\()(?<!\\"\\/Expr\()')
_MARK = "\0Expr("
_BETWEEN_ADS = re.compile(rf"(?>(?:{BANNER}|,)*)")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NOT_TEXT = re.compile(f"[\0{NOT_TEXT}]")
# HTCondor prints each attribute of an ad on a line of its own.
_LAID_OUT = re.compile(r'\{\n([ \t]*)"')
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_DECODER = json.JSONDecoder(strict=False)


def _marked(text: str) -> str:
    return _OPENING.sub(_MARK, text)


def _source(value: Any) -> str:
    if isinstance(value, str):
        is_expression = value.startswith(_MARK) and value.endswith(")/")
        text = _NOT_TEXT.sub("\ufffd", value[len(_MARK) : -2] if is_expression else value)
        return text if is_expression else write_literal(text)
    if isinstance(value, list):
        return "{ " + ", ".join([_source(item) for item in value]) + " }"
    if isinstance(value, dict):
        entries = [f"{quote_name(name)} = {_source(item)}" for name, item in value.items()]
        return "[ " + "; ".join(entries) + " ]"
    return write_literal(UNDEFINED if value is None else value)


@may_recurse
def _split_assignment(line: str) -> tuple[str, str]:
    """The line lacks its first quote and its comma. Raises ValueError unless it is an attribute."""
    ((name, value),) = _DECODER.decode(_marked(f'{{"{line}}}')).items()
    return name, _source(value)


def _read_by_lines(reader: AdReader, start: int) -> int | None:
    """Decode only the lines that are new. Gives None for an ad that is laid out otherwise."""
    text = reader.source.text
    if (opening := _LAID_OUT.match(text, start)) is None:
        return None
    before = text[text.rfind("\n", 0, start) + 1 : start]
    closing, gap = f"\n{before if before.isspace() else ''}}}", f',\n{opening[1]}"'
    if (last := text.find(closing, start)) < 0:
        return None
    end = last + len(closing)
    if reader.add_lazily(opening.end(), last, gap):
        return end
    lines = text[opening.end() : last].split(gap)
    value = rf"[{{\[](?:\n{opening[1]}[ \t}}\]].*)+|.*"
    frame = Frame(start, end, value, r"[\s,]*")
    try:
        reader.add(lines, starts_of(lines, opening.end(), len(gap)), frame)
    except ValueError:
        return None
    return end


@may_recurse
def _read_whole(reader: AdReader, start: int) -> int:
    text = reader.source.text
    record, end = _DECODER.raw_decode(text, start)
    if (marked := _marked(written := text[start:end])) != written:
        record = _DECODER.decode(marked)

    def positions() -> list[int]:
        keys = (re.search(re.escape(_string(name)) + r"\s*:", written) for name in record)
        return [start + (key.start() if key else 0) for key in keys]

    encode = _ENCODER.encode
    lines = [
        f"{encode(name)[1:]}: {value if type(value) is int else encode(value)}"
        for name, value in record.items()
    ]
    reader.add(lines, positions)
    return end


def _read_ad(reader: AdReader, start: int) -> int:
    try:
        return _read_by_lines(reader, start) or _read_whole(reader, start)
    except json.JSONDecodeError as error:
        is_last = "\n" not in error.doc[error.pos :].strip()
        hint = "; is it cut short?" if is_last else ""
        position = min(error.pos, len(error.doc.rstrip()))
        raise Unfinished(position, f"this is not valid JSON ({error.msg}){hint}") from None
    except (BudgetExceeded, ValueError):
        problem = "this ad nests too deeply or has too long a number"
        raise reader.source.error(start, problem) from None


def read(source: TextWindow, start: int, *, check: bool, lazily: bool) -> AdFile:
    """An array of objects, several arrays, or one object after another as in `-jsonl`."""
    reader = AdReader(source, '": ', _split_assignment, check=check, lazily=lazily)
    return reader.read_bracketed(start, "[]{", _BETWEEN_ADS, _read_ad)


def _string(text: str) -> str:
    encoded = _ENCODER.encode(text)
    return _UNPRINTABLE.sub(lambda char: f"\\u{ord(char[0]):04x}", encoded)


def _expression(text: str) -> str:
    return f'"\\/Expr({_string(text)[1:-1]})\\/"'


def _scalar(value: Scalar) -> str:
    if isinstance(value, str):
        return _string(value)
    if value is UNDEFINED:
        return "null"
    is_native = isinstance(value, int | float) and math.isfinite(value)
    return write_literal(value) if is_native else _expression(write_literal(value))


def _node(node: tree.Node, text: str) -> str:
    if isinstance(node, tree.Constant) and not isinstance(node.value, RelTime):
        return _scalar(node.value)
    if isinstance(node, tree.ListOf):
        return "[" + ", ".join([_node(item, text) for item in node.items]) + "]"
    if isinstance(node, tree.Record):
        entries = [f"{_string(name)}: {_node(item, text)}" for name, item in node.entries]
        return "{" + ", ".join(entries) + "}"
    return _expression(text[node.start : node.end])


def _value(text: str) -> str:
    expr = Expr(text)
    if expr.literal is not None:
        return _scalar(expr.literal)
    may_be_data = text.lstrip().startswith(("{", "[", '"', ".", "-")) or text[:1].isdigit()
    return _node(expr.tree, text) if may_be_data and not expr.problem else _expression(text)


@cached_by_text
@may_recurse
def _line(text: str, name: str) -> str:
    return f"  {_string(name)}: {_value(text)}"


def write(ad: ClassAd) -> str:
    return "{\n" + ",\n".join([_line(text, name) for _, name, text in ad.sources()]) + "\n}"
