"""The preview of an undo."""

from collections import Counter
from dataclasses import replace
from functools import partial

from condor_tui.columns.audit import old_and_new, summary
from condor_tui.common.styled_text import Line
from condor_tui.previews.pool_toml import preview_policy
from condor_tui.previews.preview import Preview, pair_columns, warning_lines
from condor_tui.previews.users import account_warnings
from scheduler_core.audit.undo import Undo, apply_undo, old_policy_values
from scheduler_core.model import actions
from scheduler_core.model.units import pluralize
from scheduler_core.pools import Pool


def preview_undo(pool: Pool, undo: Undo) -> Preview:
    act = partial(apply_undo, pool, undo) if undo.items else None
    if undo.record.action == actions.ReplacePolicy.name and undo.items:
        preview = preview_policy(pool, old_policy_values(undo.items))
        left = [[(f"{each.subject} stays: {each.message}", "muted")] for each in undo.skipped]
        lines = [*left, *preview.lines]
        return replace(preview, question="Undo this change of policy?", lines=lines, act=act)
    is_hold = undo.record.action == actions.Hold.name
    rows: list[tuple[object, Line]] = [
        (item.subject, "held → released" if is_hold else old_and_new(item.new, item.old or ""))
        for item in undo.items
    ]
    rows += [(each.subject, [(f"– skipped: {each.message}", "muted")]) for each in undo.skipped]
    return Preview(
        question=f"Undo {len(undo.items):,} of {len(rows):,}?" if act else "Nothing can be undone",
        lines=[summary(undo.record), *warning_lines(_warnings(pool, undo))],
        columns=pair_columns("ID", "", 300),
        items=rows,
        act=act,
    )


def _warnings(pool: Pool, undo: Undo) -> list[str]:
    attribute, olds = undo.record.attribute, Counter(item.old for item in undo.items)
    match undo.record.action:
        case actions.SetAccount.name | actions.CancelLease.name:
            values = {item.subject: actions.setting_value(item.old) for item in undo.items}
            # An undo is skipped where a later lease would wipe it out, so none needs a warning.
            return account_warnings(pool, actions.setting_named(attribute), values, ())
        case actions.Hold.name if olds["running"]:
            return [f"The hold stopped {pluralize(olds['running'], 'run')}, which will start anew."]
        case actions.Edit.name if olds[""]:
            return [f"{attribute} was not set before, and becomes undefined."]
    return []
