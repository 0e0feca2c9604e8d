"""condor_q's -autoformat. Scripts parse it, so it has HTCondor 25's spacing, quirks and all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from condor_tui.common.parse_input import parse_typed
from condor_tui.common.safe_text import escape_controls
from scheduler_core.classad import ClassAd, Context, Expr, Value, evaluate, to_expr
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.printer import Style, print_tree
from scheduler_core.model import Job, Slot
from scheduler_core.pools import BadRequest

_MODIFIERS = "jlhVr,tng"
_ID_HEADING = " ID"


@dataclass(frozen=True)
class _FormatField:
    expr: Expr
    modifiers: str
    #: What -af:l puts before each value.
    label: str

    def value(self, ad: ClassAd, context: Context) -> Value:
        if "r" not in self.modifiers:
            return evaluate(self.expr, ad, None, context)
        if not isinstance(self.expr.tree, tree.Name):
            return print_tree(self.expr.tree, Style.CONDOR_OLD)
        stored = ad.get(self.expr.tree.name) or Expr("undefined")
        return stored.old_text if stored.problem else print_tree(stored.tree, Style.CONDOR_OLD)

    def text(self, value: Value) -> str:
        if isinstance(value, str) and ("r" in self.modifiers or "V" not in self.modifiers):
            return value
        if isinstance(value, tuple | ClassAd):
            return print_tree(to_expr(value).tree, Style.CONDOR_OLD)
        return print_tree(tree.Constant(0, 0, value), Style.CONDOR_OLD)


class AutoFormat:
    def __init__(self, groups: Sequence[Sequence[str]]) -> None:
        """`groups` has the words of each -af: a colon with its modifiers, then its expressions."""
        self._fields: list[_FormatField] = []
        every = ""
        for head, *texts in groups:
            if not head.startswith(":") or not texts:
                raise BadRequest("-af needs attributes or expressions after it, as in -af Owner")
            if unknown := head[1:].strip(_MODIFIERS):
                raise BadRequest(f"-af has no modifier {unknown[0]!r}; it has {_MODIFIERS}")
            for text in texts:
                label = f"{text} = " if "l" in head else ""
                self._fields.append(_FormatField(parse_typed(text), head, label))
            every += head
        self.texts = [text for _, *texts in groups for text in texts]
        self._has_ids, self._has_headings = "j" in every, "h" in every
        self._id_label = "ID = " if "l" in groups[0][0] else ""
        # Of two modifiers that set one thing, the later wins.
        self._start, before, after = "\n" * ("g" in groups[-1][0]), " ", ""
        for modifier in groups[-1][0]:
            before = {"t": "\t", "g": ""}.get(modifier, before)
            after = {",": ",", "n": "\n"}.get(modifier, after)
        self._gap = after + before

    def lines(
        self, rows: Sequence[Job | Slot], context: Context, *, is_for_terminal: bool
    ) -> Iterator[str]:
        table = self._aligned if self._has_headings else self._plain
        for cells in table(rows, context):
            shown = map(escape_controls, cells) if is_for_terminal else cells
            yield f"{self._start}{self._gap.join(shown)}\n"

    def _id(self, row: Job | Slot) -> str:
        return f"{self._id_label}{row.id}" if isinstance(row, Job) else ""

    def _plain(self, rows: Sequence[Job | Slot], context: Context) -> Iterator[list[str]]:
        for row in rows:
            cells = [each.label + each.text(each.value(row.ad, context)) for each in self._fields]
            yield [self._id(row), *cells] if self._has_ids else cells

    def _aligned(self, rows: Sequence[Job | Slot], context: Context) -> Iterator[list[str]]:
        headings, columns, widths = list(self.texts), [], []
        for field in self._fields:
            values = [field.value(row.ad, context) for row in rows]
            columns.append([field.text(value) for value in values])
            widths.append(max(map(_room_for, values), default=0))
        if self._has_ids:
            headings.insert(0, _ID_HEADING)
            columns.insert(0, list(map(self._id, rows)))
            ids = [str(job.id) for job in rows if isinstance(job, Job)]
            widths.insert(0, max(map(_size, ids), default=0))
        for cells in (headings, *zip(*columns, strict=True)):
            widths = list(map(max, widths, map(_size, cells)))
            padded = [cell + " " * (widths[at] - _size(cell)) for at, cell in enumerate(cells)]
            # A slot has no id, and no room is kept for one.
            yield ["", *padded[1:]] if self._has_ids and not cells[0] else padded


def _size(text: str) -> int:
    return len(text.encode("utf-8", "surrogateescape"))


def _room_for(value: Value) -> int:
    """condor_q measures only strings and numbers, and a real as if it had all its digits."""
    if isinstance(value, float):
        return len(print_tree(tree.Constant(0, 0, value), Style.CONDOR))
    return _size(str(value)) if type(value) in (str, int) else 0
