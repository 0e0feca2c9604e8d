"""The syntax tree. Every node knows its span, `start` to `end`, in the text that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass

from scheduler_core.classad.values import Scalar

RELATIONS = ("<", "<=", ">", ">=")
EQUALITIES = ("==", "=?=")
COMPARISONS = (*RELATIONS, *EQUALITIES, "!=", "=!=")


@dataclass(slots=True, eq=False)
class Node:
    start: int
    end: int

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


@dataclass(slots=True, eq=False)
class Constant(Node):
    value: Scalar


@dataclass(slots=True, eq=False)
class Name(Node):
    """`name`, or `.name` when absolute."""

    name: str
    absolute: bool = False


@dataclass(slots=True, eq=False)
class Select(Node):
    """`base.name`, which includes `MY.name` and `TARGET.name`."""

    base: Node
    name: str

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.base,)


@dataclass(slots=True, eq=False)
class Subscript(Node):
    base: Node
    index: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.base, self.index)


@dataclass(slots=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(slots=True, eq=False)
class Chain(Node):
    """Operands joined by binary operators of one precedence, kept flat to spare recursion.

    `is` and `isnt` are stored as `=?=` and `=!=`.
    """

    operators: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(slots=True, eq=False)
class Conditional(Node):
    condition: Node
    if_true: Node
    if_false: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.condition, self.if_true, self.if_false)


@dataclass(slots=True, eq=False)
class Call(Node):
    name: str
    arguments: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments


@dataclass(slots=True, eq=False)
class ListOf(Node):
    items: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.items


@dataclass(slots=True, eq=False)
class Record(Node):
    """A nested ad."""

    entries: tuple[tuple[str, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(node for _, node in self.entries)


@dataclass(slots=True, eq=False)
class Parens(Node):
    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)


def walk(root: Node) -> Iterator[Node]:
    """Every node, parents first, in source order."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.children))


def bare(node: Node) -> Node:
    """The node inside any parentheses."""
    while isinstance(node, Parens):
        node = node.inner
    return node


def is_chain(node: Node, *operators: str) -> bool:
    """Whether the node itself, not one in parentheses, joins operands with one of these."""
    return isinstance(node, Chain) and node.operators[0] in operators


def is_call(node: Node, name: str) -> bool:
    return isinstance(node, Call) and node.name.lower() == name


def is_negation(node: Node) -> bool:
    return isinstance(node, Unary) and node.operator == "!"


def operands_of(node: Node, operator: str) -> list[Node]:
    """Split at `&&` or `||`, through parentheses. Anything else is its own only operand."""
    return [bare(operand) for operand in written_operands(node, operator)]


def written_operands(node: Node, operator: str) -> list[Node]:
    """Split at `&&` or `||`, through parentheses, and leave each operand its own parentheses."""
    operands, pending = [], [node]
    while pending:
        inner = bare(outer := pending.pop())
        if isinstance(inner, Chain) and inner.operators[0] == operator:
            pending.extend(reversed(inner.operands))
        else:
            operands.append(outer)
    return operands


_SCOPES = {"my": "my", "self": "my", "target": "target", "other": "target"}


def reference(node: Node) -> tuple[str, str] | None:
    """The scope ("my", "target" or "" for a bare name) and name of a plain attribute reference."""
    if isinstance(node, Name) and not node.absolute and node.name.lower() not in _SCOPES:
        return "", node.name
    if isinstance(node, Select) and isinstance(node.base, Name) and not node.base.absolute:
        scope = _SCOPES.get(node.base.name.lower())
        if scope:
            return scope, node.name
    return None
