"""Lint for a condor_config file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.checks.job_lease import slow_timers
from scheduler_core.diagnosis.lint.checks.job_policy import HoldPolicy, check_policy
from scheduler_core.diagnosis.lint.checks.precedence import PRECEDENCE, spliced_macro
from scheduler_core.diagnosis.lint.checks.quoting import unquoted_value
from scheduler_core.diagnosis.lint.checks.start import false_without_job, follows_start
from scheduler_core.diagnosis.lint.checks.syntax import SYNTAX
from scheduler_core.diagnosis.lint.detector import check_expressions, parse_attributes
from scheduler_core.diagnosis.lint.expression import JOB_POLICY, POLICY_VALUE, LintedExpr, Role
from scheduler_core.diagnosis.lint.known_attributes import is_known, near_miss
from scheduler_core.diagnosis.lint.locations import Assignments, not_read, placed, trailing_comments
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.files.condor_config.defaults import DEFAULTS
from scheduler_core.files.condor_config.reader import Config, read_config
from scheduler_core.files.macros.expand import Expanded
from scheduler_core.files.macros.lines import Place
from scheduler_core.matching.match import Side
from scheduler_core.policy.hold_codes import HoldCode

BARE_MACRO = Rule("bare-macro", Severity.WARNING, "A macro is named without `$( )`.")
UNDEFINED_MACRO = Rule("undefined-macro", Severity.WARNING, "The file does not define the macro.")
_SLOT = r"(?:SLOT(?:_TYPE_)?\d+_)?"
#: The settings that hold ClassAd expressions. The first pattern that fits decides.
_ROLES = {
    rf"{_SLOT}(?:START|SUSPEND|CONTINUE|PREEMPT|KILL|WANT_(?:SUSPEND|VACATE|HOLD)|IS_OWNER)"
    "|PREEMPTION_REQUIREMENTS|DEFRAG_(?:REQUIREMENTS|WHOLE_MACHINE_EXPR)": Role(
        Side.SLOT, is_condition=True
    ),
    rf"{_SLOT}(?:RANK|MAXJOBRETIREMENTTIME|MACHINEMAXVACATETIME|WANT_HOLD_(?:REASON|SUBCODE))"
    "|SLOT_WEIGHT|PREEMPTION_RANK|NEGOTIATOR_(?:PRE|POST)_JOB_RANK": Role(Side.SLOT),
    r"SYSTEM_PERIODIC_(?:HOLD|RELEASE|REMOVE|VACATE)\w*_(?:REASON|SUBCODE)": POLICY_VALUE,
    r"SYSTEM_PERIODIC_(?:HOLD|RELEASE|REMOVE|VACATE)(?!_NAMES$)(?:_\w+)?": JOB_POLICY,
    r"APPEND_REQ(?:UIREMENTS|_VANILLA)": Role(Side.JOB, is_condition=True),
    r"(?:APPEND|DEFAULT)_RANK|JOB_DEFAULT_REQUEST(?:MEMORY|DISK|CPUS)": Role(Side.JOB),
    r"SUBMIT_REQUIREMENT_\w+_REASON": Role(None),
    r"SUBMIT_REQUIREMENT_(?!NAMES$|\w+_IS_WARNING$)\w+": Role(None, is_condition=True),
}
_LISTS_OF_ATTRIBUTES = {
    Side.SLOT: re.compile(rf"{_SLOT}(?:SYSTEM_)?STARTD_(?:ATTRS|EXPRS|LATCH_EXPRS|JOB_ATTRS)"),
    Side.JOB: re.compile(r"(?:SYSTEM_)?SUBMIT_(?:ATTRS|EXPRS)"),
}
_SIZE_WITH_UNIT = re.compile(r"[\d.]+\s*[KMGT]B?", re.IGNORECASE)


def _knob(setting: Expanded) -> str:
    """The setting's name in capitals, without a daemon's prefix."""
    return setting.name.rpartition(".")[2].upper()


def lint_config_file(path: Path) -> Iterator[Finding]:
    config = read_config(path)
    yield from map(not_read, config.notes)
    findings = list(_ConfigLinter(config, path).findings())
    yield from findings
    unparsed = {(finding.file, finding.line) for finding in findings if finding.rule is SYNTAX}
    yield from trailing_comments(config.settings(), unparsed)


class _ConfigLinter:
    def __init__(self, config: Config, path: Path) -> None:
        self._config = config
        self._file = Place(str(path))
        self._settings = {each.name.upper(): each for each in config.settings()}
        self._values = {_knob(each): each.text for each in self._settings.values()}
        self._lines = Assignments()
        self._ads = {side: self._advertised(side) for side in Side}

    def findings(self) -> Iterator[Finding]:
        parsed: dict[str, LintedExpr] = {}
        mistakes: list[Mistake] = []
        for name, role in self._roles().items():
            setting = self._settings[name]
            ad = self._ads[role.side] if role.side else ClassAd()
            ad = ad.updated({setting.name: Expr(old_to_new(setting.text))})
            found, broken = parse_attributes(ad, {setting.name: role})
            if linted := found.get(name.lower()):
                parsed[name] = replace(linted, is_complete=False)
                mistakes += self._check(parsed[name], setting)
            else:
                mistakes += list(self._undefined_macros(setting)) or broken
        mistakes += self._owner_state(parsed)
        mistakes += self._job_policy(parsed)
        mistakes += slow_timers(self._values)
        return (self._located(each.finding) for each in mistakes)

    def _advertised(self, side: Side) -> ClassAd:
        """The attributes that the file puts into each slot's ad, or each job's."""
        lists = filter(_LISTS_OF_ATTRIBUTES[side].fullmatch, self._values)
        names = re.findall(r"\w+", " ".join(self._values[knob] for knob in lists))
        values = {name: self._values.get(name.upper()) or "undefined" for name in names}
        return ClassAd({name: Expr(old_to_new(text)) for name, text in values.items()})

    def _roles(self) -> dict[str, Role]:
        roles = {}
        for name, setting in self._settings.items():
            knob = _knob(setting)
            fitting = [role for pattern, role in _ROLES.items() if re.fullmatch(pattern, knob)]
            fitting += [Role(side) for side in Side if knob in self._ads[side]]
            is_size = knob.startswith("JOB_DEFAULT") and _SIZE_WITH_UNIT.fullmatch(setting.text)
            if fitting and setting.text.strip() and not is_size:
                roles[name] = fitting[0]
        return roles

    def _check(self, linted: LintedExpr, setting: Expanded) -> list[Mistake]:
        macros = list(self._bare_macros(linted, setting))
        mistakes = list(check_expressions([linted]))
        if any(linted.attribute in ad for ad in self._ads.values()):
            mistakes += unquoted_value(linted)
        if spliced := list(spliced_macro(linted, self._lines.typed(setting.place or self._file))):
            mistakes = [each for each in mistakes if each.rule is not PRECEDENCE] + spliced
        # A macro's name may also look misspelt or unquoted, which is the same mistake.
        names = {each.attributes[0] for each in macros}
        return macros + [each for each in mistakes if names.isdisjoint(each.attributes)]

    def _bare_macros(self, linted: LintedExpr, setting: Expanded) -> Mistakes:
        for node, scope, name in linted.references:
            if scope == "target" or name in linted.ad or is_known(name.lower()):
                continue
            is_also_expanded = f"$({name.lower()})" in setting.raw.lower()
            if not is_also_expanded and self._config.get(name):
                problem = f"{name} is a configuration macro, not an attribute, so it is undefined"
                advice = f"Write $({name})"
                advice += f", or add {name} to STARTD_ATTRS" * (linted.role.side is Side.SLOT)
                yield linted.mistake(BARE_MACRO, node, problem, advice)

    def _undefined_macros(self, setting: Expanded) -> Mistakes:
        for name in setting.unknown:
            meant = near_miss(name, [*DEFAULTS, *(each.name for each in self._settings.values())])
            yield Mistake(
                UNDEFINED_MACRO,
                f"$({name}) is not defined in this file, "
                "and the expression does not parse without it",
                (setting.name,),
                change=f"Write $({meant})" if meant else f"Define {name}, unless another file does",
                severity=Severity.ERROR if meant else None,
                label=setting.name,
                expr=Expr(f"$({name})"),
            )

    def _owner_state(self, parsed: Mapping[str, LintedExpr]) -> Mistakes:
        is_owner = Expr(old_to_new(self._values.get("IS_OWNER", DEFAULTS["IS_OWNER"])))
        for name, start in parsed.items():
            if re.fullmatch(rf"{_SLOT}START", _knob(self._settings[name])):
                # IS_OWNER may have START pasted in as a macro, but `follows_start` needs its name.
                by_name = Expr(is_owner.text.replace(start.expr.text, "START", 1))
                is_followed = follows_start(is_owner) or follows_start(by_name)
                yield from false_without_job(start, is_followed=is_followed)

    def _job_policy(self, parsed: Mapping[str, LintedExpr]) -> Mistakes:
        def named(action: str) -> dict[str, LintedExpr]:
            stem = f"SYSTEM_PERIODIC_{action}"
            tags = re.findall(r"\w+", self._values.get(f"{stem}_NAMES", "").upper())
            wanted = {stem, *(f"{stem}_{tag}" for tag in tags)}
            knobs = {_knob(self._settings[name]): linted for name, linted in parsed.items()}
            return {knob: linted for knob, linted in knobs.items() if knob in wanted}

        def expr(knob: str) -> Expr | None:
            return Expr(old_to_new(self._values[knob])) if self._values.get(knob) else None

        holds = [
            HoldPolicy(
                hold, HoldCode.SYSTEM_POLICY, expr(f"{knob}_SUBCODE"), expr(f"{knob}_REASON")
            )
            for knob, hold in named("HOLD").items()
        ]
        releases, removes = (list(named(action).values()) for action in ("RELEASE", "REMOVE"))
        return check_policy(holds, releases, removes, self._values, Severity.WARNING)

    def _located(self, finding: Finding) -> Finding:
        name = finding.attributes[-1].upper()
        with_prefix = (each for each in self._settings.values() if _knob(each) == name)
        setting = self._settings.get(name) or next(with_prefix, None)
        if setting is None or setting.place is None:
            return placed(finding, self._file)
        return self._lines.locate(finding, setting, setting.place)
