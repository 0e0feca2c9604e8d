"""Changing values in a TOML text, and leaving its comments and layout as they were written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, InlineTable, Table

from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.files.toml.file import inline_toml, saved_like, toml_document

# tomlkit takes the comments above a header to end the table before, and would add keys below them.
# An edit therefore moves them into the header's comment, with a noncharacter for each line end.
_COMMENTS_THEN_HEADER = re.compile(r"^((?:[ \t]*(?:#.*)?\n)+)([ \t]*\[.*\][ \t]*(?:#.*)?$)?", re.M)
_HEADER_THEN_COMMENTS = re.compile("^(.*?)#\uffff(.*)", re.M)


def edited_toml(text: str, document: Mapping[str, Any]) -> str:
    """`text` with the least changes that make it say `document`. Raises TomlFileError."""
    plain = text.removeprefix("\ufeff").replace("\r\n", "\n")
    old = toml_document(plain, "TOML")
    if _facts(old) == _facts(document) and old.keys() == document.keys():
        return text
    try:
        tree = tomlkit.parse(_COMMENTS_THEN_HEADER.sub(_comments_in_header, plain.rstrip() + "\n"))
        before = _rendered(tree)
        _update(tree, old, document)
        edited = "".join(_with_removed_comments(before, _rendered(tree)))
        if _facts(toml_document(edited, "TOML")) == _facts(document):
            return saved_like(text, edited)
    except (TOMLKitError, LookupError, ValueError):  # tomlkit can lose track of scattered tables.
        pass
    raise TomlFileError("this change does not fit the file's layout; make it in an editor")


def _update(node: Any, old: Any, new: Any) -> None:
    if isinstance(old, dict):
        for key in {**old, **new}:
            _update_item(node, key, old.get(key), new.get(key))
        return
    matcher = SequenceMatcher(None, _identities(old), _identities(new), autojunk=False)
    # Work from the end, so that no change moves the place of a later one.
    for _, start, end, first, last in reversed(matcher.get_opcodes()):
        added = new[first:last]
        for at in reversed(range(start, end)):
            _update_item(node, at, old[at], added[at - start] if at - start < len(added) else None)
        for at, value in enumerate(added[end - start :], end):
            node.insert(at, _item(value, node))


def _update_item(node: Any, key: str | int, old: Any, new: Any) -> None:
    if new is None or (old and new == [] and isinstance(node[key], AoT)):
        del node[key]
    elif any(isinstance(old, kind) and isinstance(new, kind) for kind in (dict, list | tuple)):
        _update(node[key], old, new)
    elif repr(old) != repr(new):  # True equals 1, and nan does not equal itself.
        node[key] = _item(new, node)


def _item(value: Any, parent: Any) -> Any:
    if _takes_headers(parent):
        if isinstance(value, dict):
            table = tomlkit.item({key: _item(each, None) for key, each in value.items()})
            table.trivia.indent = "\n" if isinstance(parent, AoT) else ""
            return table
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            return AoT([_item(each, None) for each in value])
    return tomlkit.value(inline_toml(value))


def _takes_headers(parent: Any) -> bool:
    if not isinstance(parent, Table):
        return not isinstance(parent, Array | InlineTable)
    # A header among dotted keys would take in the keys that follow it.
    is_dotted = parent.is_super_table() and not parent.as_string().lstrip().startswith("[")
    return not (is_dotted or parent.is_aot_element())


def _identities(items: Sequence[Any]) -> list[str]:
    """Identify each item. A table goes by its name, to keep its comments when others move."""
    return [
        repr([value for key, value in item.items() if key.lower() == "name"])
        if isinstance(item, dict)
        else repr(item)
        for item in items
    ]


def _facts(value: Any, *path: str | int) -> set[str]:
    """List each plain value with its place. An empty table or array counts as an absent one."""
    if not isinstance(value, Mapping | list | tuple):
        return {repr((path, value))}
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    return {fact for key, each in items for fact in _facts(each, *path, key)}


def _comments_in_header(found: re.Match[str]) -> str:
    if not found[2] or found.start() == 0:
        return found[0]
    return f"{found[2]}#\uffff" + found[1].replace("\n", "\uffff")


def _rendered(tree: tomlkit.TOMLDocument) -> list[str]:
    text = _HEADER_THEN_COMMENTS.sub(lambda found: found[2] + found[1], tree.as_string())
    return re.findall(".*\n|.+", text.replace("\uffff", "\n"))


def _with_removed_comments(before: list[str], after: list[str]) -> Iterator[str]:
    """Put back the comments that tomlkit removed with a table, as they may be about anything."""
    lost = {line for line in before if line.lstrip().startswith("#")}.difference(after)
    for _, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        kept = "".join(line for line in before[start:end] if line in lost or line.isspace())
        yield f"{kept.rstrip()}\n" if kept.strip() else ""
        yield from after[first:last]
