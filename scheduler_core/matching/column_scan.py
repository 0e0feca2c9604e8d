"""Evaluating a clause slot by slot, where slots differ so much that grouping them does not pay.

The clause is compiled as usual, except that a slot's literals come straight from their column.
"""

from collections.abc import Callable, Sequence

from scheduler_core.classad import ClassAd, Context, Expr
from scheduler_core.classad.ad import NO_AD
from scheduler_core.classad.evaluation.compiler import Compiler
from scheduler_core.classad.evaluation.evaluate import finished, outermost_scope
from scheduler_core.classad.evaluation.runtime import Datum, Scope, Thunk
from scheduler_core.classad.stack import budget_errors
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import fold
from scheduler_core.matching.read_tracking import MatchQuery, ReadTracker
from scheduler_core.matching.slot_column import SlotColumn
from scheduler_core.matching.slot_sets import Verdicts, bits_of, kind_of
from scheduler_core.support.cancel import cancellable


class ColumnScan(Compiler):
    """The clause must parse, and no ad may define an attribute that is named as a scope."""

    def __init__(
        self, clause: Expr, query: MatchQuery, column: Callable[[str], SlotColumn], context: Context
    ) -> None:
        super().__init__(clause, traced=False)
        self._query, self._column = query, column
        self._slot, self._place = ReadTracker(NO_AD, query.slot_keys), 0
        self._scope = outermost_scope(*query.evaluation_arguments(self._slot, context))
        self._code = self.code(clause.tree)

    def untraced(self, node: tree.Node) -> Thunk:
        usual, reference = super().untraced(node), tree.reference(tree.bare(node))
        key = reference and self._query.slot_key(reference[0], fold(reference[1]))
        if not key:
            return usual
        self._query.slot_keys.add(key)
        literals, outermost = self._column(key).short_literals, self._scope

        def read(scope: Scope) -> Datum:
            # In any other scope, such as a nested ad's, the name may mean something else.
            literal = literals[self._place] if scope is outermost else None
            return usual(scope) if literal is None else literal

        return read

    def verdicts(self, slots: Sequence[ClassAd], places: Sequence[int]) -> Verdicts:
        kinds: list[list[int]] = [[] for _ in Verdicts._fields]
        scope, slot, code, too_costly = self._scope, self._slot, self._code, budget_errors()
        for place in cancellable(places):
            self._place, slot.ad = place, slots[place]
            try:
                scope.run.start_again(code.cost)
                datum = code.run(scope)
                kind = not datum if type(datum) is bool else kind_of(finished(datum))
            except too_costly:
                kind = kind_of(None)
                for side in filter(None, (scope, scope.peer)):
                    side.active.clear()
            kinds[kind].append(place)
        return Verdicts(*map(bits_of, kinds))
