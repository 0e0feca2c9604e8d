"""HTCondor's JSON form, where an expression is the string `"\\/Expr(text)\\/"`."""

import json
import math
import re
from typing import Any

from scheduler_core.classad import tree
from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.formats.reading import Entry, Reading
from scheduler_core.classad.literals import write_literal
from scheduler_core.classad.strings import quote_name
from scheduler_core.classad.values import UNDEFINED, Scalar

# Only the escaped slashes mark an expression, and decoding would erase them. So the first is
# swapped for a zero byte, which no ClassAd string can hold.
_OPENING = re.compile(r'"(?<!\\")\\/Expr\(')
_MARK = "\0Expr("
_BETWEEN_ADS = re.compile(r"(?:[\s,]+|^--[^\n]*)*+", re.MULTILINE)
_UNPRINTABLE = re.compile("[\x7f-\x9f\ud800-\udfff]")
_NOT_TEXT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_DECODER = json.JSONDecoder(strict=False)


def mark_expressions(text: str) -> str:
    return _OPENING.sub('"\0Expr(', text)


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


def _read_ad(reading: Reading, start: int, known: dict[tuple[str, type, Any], Entry]) -> int:
    entries = []
    try:
        record, end = _DECODER.raw_decode(reading.text, start)
        for name, value in record.items():
            kind = type(value)
            key = (name, kind, _source(value) if kind in (list, dict) else value)
            if key not in known:
                known[key] = reading.entry(name, _source(value), start, f'"{name}"')
            entries.append(known[key])
    except json.JSONDecodeError as error:
        is_last = "\n" not in reading.text[error.pos :].strip()
        hint = "; is it cut short?" if is_last else ""
        raise reading.error(error.pos, f"this is not valid JSON ({error.msg}){hint}") from None
    except (RecursionError, ValueError):
        raise reading.error(start, "this ad nests too deeply or has too long a number") from None
    reading.add(entries)
    return end


def read(reading: Reading, start: int) -> None:
    """An array of objects, several arrays, or one object after another as in `-jsonl`."""
    text = reading.text
    known: dict[tuple[str, type, Any], Entry] = {}
    position, in_array = start, False
    while (gap := _BETWEEN_ADS.match(text, position)) and (position := gap.end()) < len(text):
        if text[position] == "{":
            position = _read_ad(reading, position, known)
        elif text[position] == "[]"[in_array]:
            position, in_array = position + 1, not in_array
        else:
            raise reading.error(position, "expected { to begin an ad")
    if in_array:
        raise reading.error(position, "the text ends before the closing ]; is it cut short?")


def _string(text: str) -> str:
    encoded = json.dumps(text, ensure_ascii=False)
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
    if isinstance(node, tree.Constant):
        return _scalar(node.value)
    if isinstance(node, tree.ListOf):
        return "[" + ", ".join([_node(item, text) for item in node.items]) + "]"
    if isinstance(node, tree.Record):
        entries = [f"{_string(name)}: {_node(item, text)}" for name, item in node.entries]
        return "{" + ", ".join(entries) + "}"
    return _expression(text[node.start : node.end])


def _value(expr: Expr) -> str:
    if expr.literal is not None:
        return _scalar(expr.literal)
    may_be_data = (
        expr.text.lstrip().startswith(("{", "[", '"', ".", "-")) or expr.text[:1].isdigit()
    )
    return (
        _node(expr.tree, expr.text) if may_be_data and not expr.problem else _expression(expr.text)
    )


def write(ad: ClassAd) -> str:
    pairs = sorted(ad.pairs(), key=lambda pair: pair[0].lower())
    return (
        "{\n" + ",\n".join([f"  {_string(name)}: {_value(expr)}" for name, expr in pairs]) + "\n}"
    )
