"""A DAGMan input file: its nodes, their parents and their retries."""

import graphlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from scheduler_core.files.macros.lines import (
    FileError,
    Line,
    NotRead,
    Place,
    excerpt,
    physical_lines,
    read_text,
)
from scheduler_core.support.cancel import cancellable

_MOST_FILES, _MOST_SPLICES, _DEEPEST_SPLICE = 100, 10_000, 50
_FILE = r"""(?:"[^"]*"|'[^']*'|\S+)"""
_NODE = r"(?P<node>\S+)"
# DAGMan reads a number's leading digits, and ignores the rest of the word.
_NUMBER = r"[-+]?\d\S*"
_OPTIONS = rf"(?:\s+(?:NOOP|(?P<done>DONE)|DIR\s+(?P<folder>{_FILE})))*"
_DECLARATION = rf"(?P<name>\S+)\s+(?P<file>{_FILE}){_OPTIONS}"
_VARIABLE = r"""([^\s="']+)\s*=\s*((?>(?>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s"'])+))"""
_EDGES = r"(?P<parents>(?:\S++\s++)+?)CHILD\s+(?P<children>.+)"
_JOBS = ("JOB", "FINAL", "SERVICE", "PROVISIONER")
#: Each command, with the form of what follows it: in words, and as a pattern.
COMMANDS = {
    **dict.fromkeys(_JOBS, ("NAME FILE [DIR FOLDER] [NOOP] [DONE]", _DECLARATION)),
    "SUBDAG": ("EXTERNAL NAME FILE [DIR FOLDER]", rf"EXTERNAL\s+{_DECLARATION}"),
    "SPLICE": ("NAME FILE [DIR FOLDER]", _DECLARATION),
    "SUBMIT_DESCRIPTION": ("NAME {, the lines, and }", r"(?P<name>\S+)\s+(?P<file>\{|@=\S+)"),
    "INCLUDE": ("FILE", rf"(?P<file>{_FILE})"),
    "PARENT": ("NODES CHILD NODES", _EDGES),
    "WEAK": ("PARENT NODES CHILD NODES", rf"PARENT\s+{_EDGES}"),
    "RETRY": (
        "NODE COUNT [UNLESS-EXIT CODE]",
        rf"{_NODE}\s+(?P<count>\d{{1,9}})\S*(?:\s+UNLESS[-_]EXIT\s+{_NUMBER})?",
    ),
    "VARS": (
        'NODE NAME="VALUE" ..., with \\" for a quote in a value',
        rf"{_NODE}(?:\s+(?:PRE|AP)PEND)?(?P<variables>(?:\s+{_VARIABLE})+)",
    ),
    "SCRIPT": (
        "PRE|POST|HOLD NODE PROGRAM [ARGUMENTS]",
        rf"(?:(?:DEFER|DEBUG)\s+\S+\s+\S+\s+)*(?P<script>PRE|POST|HOLD)\s+{_NODE}\s+.+",
    ),
    "ABORT_DAG_ON": (
        "NODE CODE [RETURN CODE]",
        rf"{_NODE}\s+(?P<code>{_NUMBER})(?:\s+RETURN\s+(?P<returned>{_NUMBER}))?",
    ),
    **dict.fromkeys(("PRIORITY", "PRE_SKIP"), ("NODE NUMBER", rf"{_NODE}\s+{_NUMBER}")),
    **dict.fromkeys(("PIN_IN", "PIN_OUT"), ("NODE NUMBER", rf"{_NODE}\s+{_NUMBER}")),
    "TOLERANCE": ("NODE NUMBER", rf"{_NODE}\s+(?P<tolerance>\d{{1,9}}%?).*"),
    "CATEGORY": ("NODE CATEGORY", rf"{_NODE}\s+\S+"),
    "MAXJOBS": ("CATEGORY NUMBER", rf"\S+\s+{_NUMBER}"),
    "DONE": ("NODE", _NODE),
    "SAVE_POINT_FILE": ("NODE [FILE]", rf"{_NODE}(?:\s+{_FILE})?"),
    **dict.fromkeys(("CONFIG", "JOBSTATE_LOG"), ("FILE", _FILE)),
    **dict.fromkeys(("DOT", "NODE_STATUS_FILE"), ("FILE [OPTIONS]", ".+")),
    "SET_JOB_ATTR": ("NAME = VALUE", ".+"),
    "ENV": ("GET|SET VARIABLES", r"[GS]ET\s.+"),
    "CONNECT": ("SPLICE SPLICE", r"\S+\s+\S+"),
    "REJECT": ("alone", ""),
}
_OUTLINE = {
    *_JOBS, "SUBDAG", "SPLICE", "SUBMIT_DESCRIPTION", "INCLUDE", "PARENT", "WEAK", "RETRY",
    "ABORT_DAG_ON", "TOLERANCE", "DONE",
}  # fmt: skip
_SCRIPT = re.compile(r".*?\s(?:PRE|POST|HOLD)\s+\S+\s+\S+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Dependency:
    """A PARENT line. It is kept whole, since one line can stand for millions of edges."""

    parents: Sequence[str]
    children: Sequence[str]
    place: Place
    #: Whether the children run even if a parent fails.
    is_weak: bool = False


@dataclass
class DagNode:
    name: str
    #: The command that declares it, such as JOB, SUBDAG or SPLICE.
    kind: str
    place: Place
    #: Where it is submitted from.
    folder: Path
    #: Its submit file or DAG file, or the name of one of the DAG's descriptions.
    file: str
    is_done: bool = False
    retries: int = 0
    variables: dict[str, str] = field(default_factory=dict)
    has_post_script: bool = False
    #: How many of its jobs may fail, as a number or a percentage.
    tolerance: str = ""
    #: Whether it can make the whole DAG succeed although another node has failed.
    can_overrule: bool = False


@dataclass
class Dag:
    nodes: dict[str, DagNode] = field(default_factory=dict)
    dependencies: list[Dependency] = field(default_factory=list)
    #: The submit descriptions that are written in the DAG itself, by what `DagNode.file` has.
    descriptions: dict[str, list[Line]] = field(default_factory=dict)
    #: What DAGMan would refuse, and a NotRead for an include that is not there.
    problems: list[FileError] = field(default_factory=list)


def in_order(names: Iterable[str], dependencies: Iterable[Dependency]) -> list[str]:
    """Parents before their children. Raises CycleError, whose cycle has the dependencies too."""
    sorter = graphlib.TopologicalSorter[str | Dependency](dict.fromkeys(names, ()))
    for dependency in cancellable(dependencies):
        sorter.add(dependency, *dependency.parents)
        for child in dependency.children:
            sorter.add(child, dependency)
    return [name for name in cancellable(sorter.static_order()) if isinstance(name, str)]


#: Gives a file's text, or raises FileError at the line that names it.
ReadText = Callable[[Path, Place | None], str]


def _read_here(path: Path, named_at: Place | None) -> str:
    if named_at and not os.path.isfile(path):
        raise NotRead(named_at, f"there is no file {excerpt(str(path))} to include")
    return read_text(path, named_at)


def read_dag(path: Path, folder: Path | None = None, read: ReadText = _read_here) -> Dag:
    """Read a DAG with its includes. A splice or a sub-DAG is one node, whose file is not read."""
    reader = _DagReader(folder or path.parent, read)
    reader.read(path)
    reader.link()
    return reader.dag


def read_spliced(files: Mapping[str, tuple[Path, Path]], read: ReadText) -> Dag:
    """One DAG of these files and their splices, with the nodes named as DAGMan names them.

    `files` has each file and its folder, by the prefix of its nodes' names. Raises FileError.
    """
    whole, count = Dag(), 0

    def add(prefix: str, path: Path, folder: Path) -> None:
        nonlocal count
        if (count := count + 1) > _MOST_SPLICES or prefix.count("+") > _DEEPEST_SPLICE:
            raise FileError(Place(str(path)), "it is spliced in too deeply, or after too many")
        dag = read_dag(path, folder, read)
        for problem in dag.problems:
            if isinstance(problem, NotRead):
                raise problem
        firsts, lasts = dict[str, list[str]](), dict[str, list[str]]()
        for name, node in dag.nodes.items():
            if node.kind != "SPLICE":
                node.name = prefix + name
                whole.nodes[node.name] = node
                continue
            nodes, dependencies = len(whole.nodes), len(whole.dependencies)
            add(f"{prefix}{name}+", node.folder / node.file, node.folder)
            inner, names = whole.dependencies[dependencies:], list(whole.nodes)[nodes:]
            children = {child for each in inner for child in each.children}
            parents = {parent for each in inner for parent in each.parents}
            firsts[name] = [each for each in names if each not in children]
            lasts[name] = [each for each in names if each not in parents]
        for each in dag.dependencies:
            above = [end for name in each.parents for end in lasts.get(name, [prefix + name])]
            below = [end for name in each.children for end in firsts.get(name, [prefix + name])]
            whole.dependencies.append(Dependency(above, below, each.place, each.is_weak))

    for prefix, (path, folder) in files.items():
        add(prefix, path, folder)
    return whole


def _dag_lines(text: str, file: str) -> Iterator[Line]:
    """Unlike condor_submit, DAGMan skips blanks and comments among continued lines."""
    pieces: list[Line] = []
    for number, line in enumerate(map(str.strip, cancellable(physical_lines(text, file))), 1):
        if line and not line.startswith(("#", "//")):
            pieces.append(Line(line.removesuffix("\\"), Place(file, number)))
            if not line.endswith("\\"):
                yield Line(" ".join(each.text for each in pieces).strip(), pieces[0].place)
                pieces.clear()


def outline(text: str, file: str) -> str:
    """The lines that give the nodes, their order and their retries, without users' values."""
    kept = []
    with suppress(FileError):
        for line in _dag_lines(text, file):
            word = line.text.split()[0].upper().replace("-", "_") if line.text else ""
            if script := word == "SCRIPT" and _SCRIPT.match(line.text):
                kept.append(f"{script[0]}\n")
            elif word in _OUTLINE or word.startswith(("}", "@")):
                kept.append(f"{line.text}\n")
    return "".join(kept)


def _unquoted(word: str) -> str:
    is_quoted = len(word) > 1 and word[0] == word[-1] and word[0] in "\"'"
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if is_quoted else word


def _apply(command: str, match: re.Match[str], node: DagNode) -> None:
    match command:
        case "RETRY":
            node.retries = int(match["count"])
        case "VARS":
            pairs = re.findall(_VARIABLE, match["variables"])
            node.variables |= {name: _unquoted(value) for name, value in pairs}
        case "SCRIPT":
            node.has_post_script |= match["script"].upper() == "POST"
        case "TOLERANCE":
            node.tolerance = match["tolerance"]
        case "ABORT_DAG_ON":
            node.can_overrule |= (match["returned"] or match["code"]) == "0"
        case "DONE":
            node.is_done = True


class _DagReader:
    def __init__(self, folder: Path, read: ReadText) -> None:
        self.dag = Dag()
        self._folder, self._read = folder, read
        self._files: set[str] = set()
        # A node may be declared after the lines that name it.
        self._mentions: list[tuple[str, re.Match[str], Place]] = []
        self._is_whole = True

    def read(self, path: Path, named_at: Place | None = None) -> None:
        lines = _dag_lines(self._read(path, named_at), str(path))
        self._files.add(os.path.realpath(path))
        for line in lines:
            try:
                self._command(line, lines)
            except FileError as problem:
                self.dag.problems.append(problem)

    def _command(self, line: Line, following: Iterator[Line]) -> None:
        word, *rest = line.text.split(None, 1)
        command, place = word.upper().replace("-", "_"), line.place
        if command not in COMMANDS:
            self._is_whole = False
            raise FileError(place, f"{excerpt(word)} is not a DAG command, such as JOB or PARENT")
        form, pattern = COMMANDS[command]
        match = re.fullmatch(pattern, "".join(rest), re.IGNORECASE)
        if match is None:
            self._is_whole &= "name" not in re.compile(pattern).groupindex
            comment = "; a comment needs a line of its own" * (" #" in line.text)
            raise FileError(place, f"write {word} {form}{comment}")
        if command == "INCLUDE":
            self._include(self._folder / _unquoted(match["file"]), place)
        elif "name" in match.re.groupindex:
            self._declare(command, match, place, following)
        else:
            self._mentions.append((command, match, place))

    def _include(self, path: Path, place: Place) -> None:
        if os.path.realpath(path) in self._files or len(self._files) > _MOST_FILES:
            raise NotRead(
                place, f"{excerpt(str(path))} is included again, or after too many others"
            )
        try:
            self.read(path, place)
        except NotRead:
            self._is_whole = False
            raise

    def _declare(
        self, command: str, match: re.Match[str], place: Place, following: Iterator[Line]
    ) -> None:
        name, file, folder = (
            match["name"],
            _unquoted(match["file"]),
            match.groupdict().get("folder"),
        )
        if file.startswith(("{", "@=")):
            end, body = "}" if file[0] == "{" else f"@{file[2:]}", list[Line]()
            for line in following:
                if line.text.split()[0] == end:
                    break
                body.append(line)
            else:
                self._is_whole = False
                raise FileError(place, f"this submit description has no closing {excerpt(end)}")
            file = str(place) if command in _JOBS else name
            self.dag.descriptions[file] = body
        if command == "SUBMIT_DESCRIPTION":
            return
        if earlier := self.dag.nodes.get(name):
            raise FileError(place, f"the node {name} is already declared, at {earlier.place}")
        where = self._folder / _unquoted(folder) if folder else self._folder
        self.dag.nodes[name] = DagNode(
            name, command, place, where, file, bool(match["done"]), can_overrule=command == "FINAL"
        )
        if command != "SPLICE" and name.upper() in ("PARENT", "CHILD", "ALL_NODES"):
            raise FileError(place, f"{name} is a reserved word, which cannot name a node")
        if command != "SPLICE" and "+" in name:
            unless = "unless DAGMAN_ALLOW_ANY_NODE_NAME_CHARACTERS is set"
            raise FileError(place, f"the character + is not allowed in the name {name}, {unless}")
        if re.search(r"\$\w*\(.*\)", name):
            effect = "its job is logged under the expanded name, which DAGMan does not know"
            raise FileError(place, f"the name {name} has a macro, so {effect}")

    def link(self) -> None:
        for command, match, place in cancellable(self._mentions):
            if command in ("PARENT", "WEAK"):
                children, parents = (
                    [node.name for node in self._named(match[side], place)]
                    for side in ("children", "parents")
                )
                self.dag.dependencies.append(
                    Dependency(parents, children, place, command == "WEAK")
                )
            else:
                for node in self._named(match.groupdict().get("node", ""), place):
                    _apply(command, match, node)
        try:
            in_order(self.dag.nodes, self.dag.dependencies)
        except graphlib.CycleError as error:
            steps = pairwise(error.args[1])
            ways = [(way, name) for way, name in steps if isinstance(way, Dependency)]
            cycle = excerpt(" -> ".join(name for _, name in (ways[-1], *ways)))
            problem = f"the nodes {cycle} form a cycle, so none can start"
            self.dag.problems.append(FileError(ways[-1][0].place, problem))

    def _named(self, names: str, place: Place) -> list[DagNode]:
        nodes = self.dag.nodes
        if names.upper() == "ALL_NODES":
            return [node for node in nodes.values() if node.kind in ("JOB", "SUBDAG")]
        # SPLICE+NODE names a node in another file.
        unknown = [n for n in names.split() if n not in nodes and n.partition("+")[0] not in nodes]
        # A file with no nodes at all is a part of another, or a rescue file.
        if unknown and nodes and self._is_whole:
            hint = "names are parted by spaces" if "," in unknown[0] else "letter case counts"
            problem = f"no JOB line declares the node {excerpt(unknown[0])}; {hint}"
            self.dag.problems.append(FileError(place, problem))
        return [nodes[name] for name in names.split() if name in nodes]
