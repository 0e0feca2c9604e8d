"""The Debugger pane's keys: step into references, change the ads and the clock, write back."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from condor_tui.common.highlighting import coloured, editable
from condor_tui.previews.jobs import preview_jobs
from condor_tui.previews.preview import Preview
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.debug_request import DebugRequest, Override, read_override, read_time
from condor_tui.tui.data.table.filters import read_assignment
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from condor_tui.tui.dialogs.dialog import Prompt
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.panes import why_keys
from condor_tui.tui.panes.debugger.display import DebuggerDisplay
from condor_tui.tui.panes.debugger.slot_values import VERDICTS_OPEN, spread_table
from condor_tui.tui.widgets.key_bar import key, key_list
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.debug_tree import DebugStep
from scheduler_core.matching.match import Side
from scheduler_core.model import Ability, Edit, Job, JobId

_HOUR = 3600


class DebuggerPane(DebuggerDisplay):
    BINDINGS = key_list(
        *why_keys.ALL,
        key("e,slash", "edit", "edit the expression", "debugger.edit", bar="edit"),
        key("n", "new", "type a new expression", "debugger.new", bar="new"),
        key(
            "enter",
            "step_in",
            "step into a reference; Esc steps out",
            "debugger.step-in",
            bar="step in",
        ),
        key(
            "l",
            "slots",
            "the slots that the clause accepts and refuses",
            "debugger.slots",
            bar="slots",
        ),
        key("x", "swap", "the other side's Requirements", "debugger.swap", bar="other side"),
        key("o", "override", "override an attribute", "debugger.override", bar="override"),
        key("t", "time", "move the clock", "debugger.time", bar="time"),
        key("s", "write", "save the expression to the job", "debugger.write", bar="save"),
        key("right_square_bracket", "hours(1)", "an hour later", "debugger.later"),
        key("left_square_bracket", "hours(-1)", "an hour earlier", "debugger.earlier"),
        key("u", "undo", "drop the edit, the overrides and the time", "debugger.undo"),
        key("J", "job", "choose the job", "debugger.job", bar="job"),
        key("N", "no_job", "with no job, as a startd does", "debugger.no-job", bar="no job"),
    )
    NEEDS: ClassVar[dict[str, Ability]] = {"write": Ability.EDIT}
    #: The job that the no-job key took away, and gives back.
    _removed_job: JobId | None = None

    def open(self, request: DebugRequest) -> None:
        self.outer, self._removed_job = [], None
        self.ask(request, is_new=True)

    def _change(self, **changes: Any) -> None:
        self.ask(replace(self.request, **changes))

    def policy_to_try(self) -> str:
        name, is_slots = self.request.attribute, self.request.side is Side.SLOT
        if name is None or not self.editor.text or self.request.text is None:
            return ""
        usual = "start" if is_slots else "requirements"
        scope = "" if name.lower() == usual else f"{self.request.side.value}."
        return f"{scope}{name} = {self.editor.text}"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("step_in", "edit"):
            return not self.editor.has_focus
        is_the_jobs = self.request.side is Side.JOB and self.request.job is not None
        return (action != "write" or is_the_jobs) and super().check_action(action, parameters)

    def action_edit(self) -> None:
        self.screen.set_focus(self.editor)
        self.editor.move_cursor(self.editor.selection.end)

    def action_new(self) -> None:
        self.open(replace(self.request, attribute=None, text=""))
        self.action_edit()

    async def action_step_in(self) -> None:
        if self.step and self.step.attribute:
            self.outer.append(self.request)
            side, name = self.step.attribute
            self.ask(replace(self.request, side=side, attribute=name, text=None), is_new=True)
        else:
            await self.action_slots()

    def text_to_copy(self) -> str:
        return self.editor.text

    def go_back(self) -> bool:
        if self.editor.has_focus:
            self.screen.set_focus(self.table)
            return True
        if not self.outer:
            return False
        inner, outer = self.request, self.outer.pop()
        if inner.attribute and inner.text and self.result and self.result.root:
            # The edit lives on as an override, so that its effect shows in the outer expression.
            inner = inner.overriding(Override(inner.side, inner.attribute, self.result.root.expr))
        outer = replace(inner, side=outer.side, attribute=outer.attribute, text=outer.text)
        self.ask(outer, is_new=True)
        return True

    def action_swap(self) -> None:
        side = self.request.side.other
        self.open(replace(self.request, side=side, attribute="Requirements", text=None))

    async def action_slots(self) -> None:
        clause = self._clause()
        if (result := self.result) is None or clause is None:
            return

        def make(wanted: TableRequest) -> TableData:
            return self.asking(result.request, lambda it: spread_table(it, clause, wanted))()

        text = coloured(clause.expr.text[:150])
        dialog = ListDialog("Slots; Enter evaluates against one", make, text, folds=VERDICTS_OPEN)
        await dialog.open(lambda row: self._change(slot=row.id))

    def _clause(self) -> DebugStep | None:
        """The step under the cursor, or the nearest condition around it."""
        table_data, index = self.table.table_data, self.table.cursor
        while table_data.rows and not table_data.rows[index].item.step.is_clause:
            if (parent := table_data.parent(index)) is None:
                break
            index = parent
        return table_data.rows[index].item.step if table_data.rows else None

    async def action_job(self) -> None:
        def choose(row: Row[Any]) -> None:
            if isinstance(row.item, Job):
                self._change(job=row.item.id, wants_partner=True)

        if self.pool_state:
            await self.navigator.job_chooser(self.request.job).open(choose)

    def action_no_job(self) -> None:
        job, self._removed_job = self._removed_job, self.request.job
        if self.request.job is None:
            self._change(job=job)
        elif self.request.side is Side.SLOT:
            self._change(job=None)
        else:
            self.outer = []
            startd = replace(self.request, job=None, side=Side.SLOT, attribute="START", text=None)
            self.ask(startd, is_new=True)

    async def action_override(self) -> None:
        if (result := self.result) is None:
            return
        hint = "job.NAME = EXPRESSION, or slot.NAME for every slot. The pool is not changed."
        read = partial(read_override, my=self.request.side, ads=result.ads)
        prompt = Prompt("Override", hint, read, self._to_override())
        await prompt.open(lambda override: self.ask(self.request.overriding(override)))

    def _to_override(self) -> str:
        """The first attribute at or under the cursor, as it stands."""
        for _, step in self.step.walk() if self.step and self.result else ():
            if step.attribute and self.result:
                side, name = step.attribute
                ad = self.result.ads[side]
                return f"{side.value}.{name} = {editable(ad[name]) if ad and name in ad else ''}"
            if not step.children and (reference := tree.reference(step.expr.tree)):
                side = step.side.other if reference[0] == "target" else step.side
                return f"{side.value}.{reference[1]} = "
        return ""

    async def action_time(self) -> None:
        if self.pool_state:
            now = self.now
            hint = "+2h, -30m, 18:00, 2026-01-31 18:00 or now. time(), ClockMin and ClockDay move."
            read = partial(read_time, now=now)
            prompt = Prompt("Move the clock", hint, read, is_expression=False)
            await prompt.open(lambda at: self._change(at=None if at == now else at))

    def action_hours(self, hours: int) -> None:
        if self.pool_state:
            at = (self.request.at or self.now) + hours * _HOUR
            self._change(at=None if at == self.now else at)

    def action_undo(self) -> None:
        text = None if self.request.attribute else self.request.text
        self.ask(replace(self.request, text=text, overrides=(), at=None), is_new=True)

    async def action_write(self) -> None:
        job, name, text = self.request.job, self.request.attribute, self.editor.text
        if self.pool_state is None or job is None:
            return
        pool = self.pool_state.pool

        async def save_to(name: str) -> None:
            def preview(_: str) -> Preview:
                return preview_jobs(pool, Edit(*read_assignment(f"{name} = {text}")), [job])

            await self.propose(ActionOption(preview))

        if name:
            await save_to(name)
        else:
            hint = "The attribute to save this expression to. A preview follows."
            await Prompt("Save to the job", hint, str.strip, "Requirements").open(save_to)
