"""The queue statement: how many jobs, and the variables that tell them apart."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from scheduler_core.files.macros.functions import constant_number
from scheduler_core.files.macros.lines import MAX_LINES, FileError, Line, NotRead, Place, excerpt

MAX_JOBS = 1_000_000

_KEYWORD = re.compile(r"(?<!\S)(in|from|matching)(?![^\s(\[])", re.IGNORECASE | re.ASCII)
_KIND = re.compile(r"\s*(?:(files|dirs|any)(?![^\s(\[]))?\s*", re.IGNORECASE | re.ASCII)
_BOUND = r"\s*(-?[0-9]{1,9})?\s*"
_SLICE = re.compile(rf"(?:\[{_BOUND}:{_BOUND}(?::{_BOUND})?\])?\s*")
_VARIABLE = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_WORD = re.compile(r"[^ \t,]+")
_TABLE = re.compile(r"\s*table(?:\(([^()]*)\)|(?![^\s\[]))", re.IGNORECASE)
_SEPARATOR = re.compile(r"[ \t]*,[ \t]*|[ \t]+")


@dataclass(frozen=True)
class Queue:
    count: int
    #: The variables' names, in lower case.
    variables: list[str]
    #: The items, each with its place in the list before any slice.
    items: list[tuple[int, str]]
    #: What stands between an item's values.
    separator: re.Pattern[str] = _SEPARATOR

    def rows(self) -> Iterator[dict[str, str]]:
        """Yield each job's variables. The last variable takes the rest of the item."""
        for index, item in self.items:
            named = dict.fromkeys(self.variables, "")
            named.update(zip(self.variables, self._values(item), strict=False))
            for step in range(self.count):
                yield {"itemindex": str(index), "step": str(step), **named}

    def suspicious_item(self) -> str | None:
        """Describe the first item that looks like a title, a comment or a mistake."""
        for _, item in self.items:
            values = self._values(item)
            if item.startswith("#"):
                return f"{excerpt(item)} makes a job; a file of items cannot have comments"
            if len(values) < len(self.variables) or (item and not any(values)):
                return f"the item {excerpt(item)} does not have {len(self.variables)} values"
            if any(value.startswith('"') and value.count('"') % 2 for value in values[:-1]):
                return f"the item {excerpt(item)} is split inside its quotes, as by condor_submit"
        return None

    def _values(self, item: str) -> list[str]:
        splits = len(self.variables) - 1
        return self.separator.split(item, splits) if splits > 0 else [item]


def read_queue(
    line: Line, following: Iterator[Line], directory: str, listed_in: Callable[[str], list[str]]
) -> Queue:
    """Parse what follows the word queue, already expanded. `listed_in` reads a file's lines."""
    text, place = line
    keyword = _KEYWORD.search(text)
    if keyword is None:
        return Queue(_count(text, place), [], [(0, "")])
    count, variables = _count_and_variables(text[: keyword.start()], place)
    form = keyword[1].lower()
    table = _TABLE.match(text, keyword.end()) if form == "from" else None
    kind, chosen, rest = _options(form, text[(table or keyword).end() :], place)
    if rest.startswith("("):
        items = _between_brackets(rest, place, following)
    elif not rest and form == "from":
        raise FileError(place, "queue ... from needs a file, or a list in ( )")
    else:
        items = listed_in(rest) if form == "from" else [rest]
    if form != "from":
        items = _words(items, place)
    if form == "matching":
        items = _matching(items, kind, directory)
    separator = _SEPARATOR
    if table:
        separator, has_header = _table_options(table[1] or "", place)
        if has_header and items:
            variables, items = _columns(items[0], separator, place), items[1:]
    return Queue(count, variables or ["item"], list(enumerate(items))[chosen], separator)


def _table_options(text: str, place: Place) -> tuple[re.Pattern[str], bool]:
    """What parts a table's values, and whether its first row names them."""
    between, has_header = ",", True
    for option in filter(None, text.replace(" ", "").split(",")):
        if option.lower() in ("csv", "header=none", "header=0"):
            has_header = option.endswith("0")
        elif option[:-1].lower() == "sep=":
            between = option[-1]
        else:
            known = "csv, header=none, header=0 and sep=CHARACTER"
            raise NotRead(place, f"of a table's options, only {known} are read, not {option}")
    return re.compile(rf"[ \t]*{re.escape(between)}[ \t]*"), has_header


def _columns(header: str, separator: re.Pattern[str], place: Place) -> list[str]:
    names = separator.split(header)
    for name in names:
        if not _VARIABLE.fullmatch(name):
            problem = f"the table's first row names its columns, and {excerpt(name)} is no name"
            raise FileError(place, f"{problem}; commas part them, unless you write table(sep=;)")
    return [name.lower() for name in names]


def _words(lines: list[str], place: Place) -> list[str]:
    found = (word[0] for line in lines for word in _WORD.finditer(line))
    words = list(islice(found, MAX_LINES + 1))
    if len(words) > MAX_LINES:
        raise FileError(place, f"a list may have at most {MAX_LINES:,} items")
    return words


def _count(text: str, place: Place) -> int:
    count = constant_number(text.strip() or "1")
    if count is None or count < 0:
        forms = "queue 5, queue NAME in (A, B), queue NAME from FILE or queue NAME matching *.dat"
        raise FileError(place, f"{excerpt(text.strip())} is not a count; write {forms}")
    return int(count)


def _count_and_variables(text: str, place: Place) -> tuple[int, list[str]]:
    words = list(_WORD.finditer(text))
    variables = []
    while words and _VARIABLE.fullmatch(words[-1][0]):
        variables.append(words.pop()[0].lower())
    return _count(text[: words[-1].end()] if words else "", place), variables[::-1]


def _options(form: str, text: str, place: Place) -> tuple[str, slice, str]:
    """`files` or `dirs`, a slice such as [1:10:2], and the text after them."""
    kind = _KIND.match(text)
    assert kind is not None
    word = (kind[1] or "").lower()
    if form == "matching":
        text = text[kind.end() :]
    bounds = _SLICE.match(text := text.lstrip())
    assert bounds is not None
    start, stop, step = (int(bound) if bound else None for bound in bounds.groups())
    if step is not None and step < 1:
        raise FileError(place, "the step of a slice must be 1 or more")
    return word, slice(start, stop, step), text[bounds.end() :].strip()


def _between_brackets(opening: str, place: Place, following: Iterator[Line]) -> list[str]:
    items = [opening[1:].removesuffix(")").strip()]
    if not opening.endswith(")"):
        for line in following:
            if line.text.startswith(")"):
                break
            items.append(line.text)
        else:
            raise FileError(place, "this list needs a ) on a line of its own to end it")
    return [item for item in items if item]


def _matching(patterns: list[str], kind: str, directory: str) -> list[str]:
    found: dict[str, None] = {}
    for pattern in patterns:
        for name in sorted(glob.glob(pattern, root_dir=directory)):
            is_folder = os.path.isdir(os.path.join(directory, name))
            if kind != ("files" if is_folder else "dirs"):
                found[os.path.join(name, "") if is_folder else name] = None
    return list(found)
