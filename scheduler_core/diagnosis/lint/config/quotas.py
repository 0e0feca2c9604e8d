"""Lint for the quotas of accounting groups that add up to more than there is."""

from collections.abc import Iterator

from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.config.settings import FinalSettings, at_line, knob_of
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.negotiator.groups import Group, GroupTree
from scheduler_core.negotiator.settings import NegotiatorSettings

QUOTAS_EXCEED = Rule("quotas-exceed", Severity.WARNING, "The quotas add up to more than there is.")
_OVERSUBSCRIBE = "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION"
#: The negotiator, too, takes a sum this close to the whole for rounding.
_ROUNDING = 1.0001


def check_quotas(settings: FinalSettings) -> Iterator[Finding]:
    names = [knob for each in settings if (knob := knob_of(each.name)).startswith("GROUP_")]
    knobs = {name: settings.exact(name, "NEGOTIATOR") or "" for name in (*names, _OVERSUBSCRIBE)}
    if not settings.is_whole and not knobs.get("GROUP_NAMES"):
        # Another file lists the groups, and presumably all that have a quota here.
        groups = (
            name.removeprefix("GROUP_QUOTA_") for name in names if name.startswith("GROUP_QUOTA_")
        )
        knobs["GROUP_NAMES"] = " ".join(each.removeprefix("DYNAMIC_") for each in groups).lower()
    negotiator = NegotiatorSettings(knobs)
    for parent in GroupTree(negotiator, 0).groups:
        # A single fraction over 1 is a bad value, at which the negotiator stops.
        dynamic = [
            each for each in parent.children if not each.is_static and 0 < each.configured <= 1
        ]
        static = [each for each in parent.children if each.is_static and each.configured]
        if _total(dynamic) > _ROUNDING:
            outcome = "which is more than 1, so the negotiator scales them all down"
            yield from _excess(settings, dynamic, outcome, "Lower them to a sum of 1 or less")
        # Oversubscription is on by default, so only a file that turns it on shows that it is meant.
        is_limited = parent.is_static and not negotiator.flag(_OVERSUBSCRIBE)
        if is_limited and 0 < parent.configured * _ROUNDING < _total(static):
            is_off = bool(knobs[_OVERSUBSCRIBE])
            result = "the negotiator scales them down" if is_off else "they may together use more"
            outcome = f"but {parent.name} has {parent.configured:g}, so {result}"
            advice = (
                f"Lower them or raise {parent.knob}. If it is meant, set {_OVERSUBSCRIBE} = true"
            )
            yield from _excess(settings, static, outcome, advice)


def _total(groups: list[Group]) -> float:
    return sum(each.configured for each in groups)


def _excess(
    settings: FinalSettings, groups: list[Group], outcome: str, advice: str
) -> Iterator[Finding]:
    names = join_names([f"{each.name} ({each.configured:g})" for each in groups], 8)
    problem = f"The quotas of {names} add up to {_total(groups):g}, {outcome}"
    if line := settings.value(groups[-1].knob, "NEGOTIATOR"):
        yield at_line(line, QUOTAS_EXCEED, problem, advice)
