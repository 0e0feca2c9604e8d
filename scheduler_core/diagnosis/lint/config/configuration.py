"""Lint for a configuration: one or more condor_config files, read in order."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.lint import locations
from scheduler_core.diagnosis.lint.checks.job_lease import slow_timers
from scheduler_core.diagnosis.lint.checks.job_policy import HoldPolicy, check_policy
from scheduler_core.diagnosis.lint.checks.precedence import MACRO, PRECEDENCE, spliced_macro
from scheduler_core.diagnosis.lint.checks.quoting import unquoted_value
from scheduler_core.diagnosis.lint.checks.start import false_without_job, follows_start
from scheduler_core.diagnosis.lint.checks.syntax import SYNTAX, unparsable
from scheduler_core.diagnosis.lint.config.access import check_access
from scheduler_core.diagnosis.lint.config.lists import check_lists
from scheduler_core.diagnosis.lint.config.quotas import check_quotas
from scheduler_core.diagnosis.lint.config.settings import NO_EFFECT, FinalSettings, knob_of
from scheduler_core.diagnosis.lint.config.slot_types import check_slot_types
from scheduler_core.diagnosis.lint.config.spelling import check_spelling
from scheduler_core.diagnosis.lint.config.values import FREE_TEXT, check_limits, plain_value
from scheduler_core.diagnosis.lint.detector import check_expressions, parse_attributes
from scheduler_core.diagnosis.lint.expression import JOB_POLICY, POLICY_VALUE, LintedExpr, Role
from scheduler_core.diagnosis.lint.known_attributes import is_known
from scheduler_core.diagnosis.lint.locations import UNDEFINED_MACRO, in_value, place_of
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.diagnosis.lint.punctuation import STRAY, unpaired
from scheduler_core.diagnosis.lint.transform_file import BARE_MACRO, lint_transform
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.files.condor_config.defaults import DEFAULTS
from scheduler_core.files.condor_config.knobs import known_knobs
from scheduler_core.files.condor_config.reader import Config, read_config
from scheduler_core.files.macros.expand import Expanded, Setting
from scheduler_core.files.macros.lines import FileError, Line, Place
from scheduler_core.matching.match import Side
from scheduler_core.policy.hold_codes import HoldCode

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
    r"DAEMON_SHUTDOWN(?:_FAST)?|START_(?:LOCAL|SCHEDULER|VANILLA)_UNIVERSE|COLLECTOR_REQUIREMENTS"
    r"|(?:NEGOTIATOR_\w+|JOB_ROUTER_SOURCE_JOB)_CONSTRAINT|DEFRAG_(?:CANCEL_REQUIREMENTS|RANK)"
    r"|(?:GROUP_SORT|SINGULARITY_IMAGE|\w+_DRAINING_START)_EXPR|SINGULARITY_JOB|HIBERNATE"
    r"|MODIFY_REQUEST_EXPR_REQUEST\w+": Role(None),
}
_TRANSFORM = re.compile(r"JOB_(?:TRANSFORM|ROUTER_ROUTE|ROUTER_TRANSFORM)_(?!NAMES$)\w+")
_MOST_OVERRIDES = 10
_OF_FINAL_SETTINGS = (
    check_spelling,
    check_lists,
    check_limits,
    check_quotas,
    check_slot_types,
    check_access,
)
_LISTS_OF_ATTRIBUTES = {
    Side.SLOT: re.compile(rf"{_SLOT}(?:SYSTEM_)?STARTD_(?:ATTRS|EXPRS|LATCH_EXPRS|JOB_ATTRS)"),
    Side.JOB: re.compile(r"(?:SYSTEM_)?SUBMIT_(?:ATTRS|EXPRS)"),
    None: re.compile(r"(?:SCHEDD|MASTER|COLLECTOR|NEGOTIATOR)_(?:ATTRS|EXPRS)"),
}
_SIZE_WITH_UNIT = re.compile(r"[\d.]+\s*[KMGT]B?", re.IGNORECASE)


def lint_configuration(paths: Sequence[Path], *, is_whole: bool) -> Iterator[Finding]:
    config = read_config(*paths)
    final = FinalSettings(config, is_whole=is_whole)
    yield from map(locations.not_read, config.notes)
    yield from map(locations.bad_syntax, config.problems)
    linter = _ConfigLinter(config, paths[0])
    found = [*linter.line_findings(), *linter.joint_findings(), *_overridden(config, paths[0])]
    for check in _OF_FINAL_SETTINGS:
        found += check(final)
    yield from _with_slips(config, found)


def _overridden(config: Config, first: Path) -> Iterator[Finding]:
    """The faults in values that a later line replaces. Each round puts back one for each name."""
    final, by_name = config.macros.settings, defaultdict(list)
    for each in reversed(config.overridden):
        by_name[each.name.lower()].append(each)
    for values in islice(zip_longest(*by_name.values()), _MOST_OVERRIDES):
        restored = {each.name.lower(): each for each in values if each}
        config.macros.settings = final | restored
        findings = list(_ConfigLinter(config, first).line_findings())
        config.macros.settings = final
        in_force = {each.place for each in final.values()}
        names = {each.place: each.name.lower() for each in config.typed}
        for finding in findings:
            name = names.get(place_of(finding), "")
            is_restored = name in restored and place_of(finding) not in in_force
            if is_restored and finding.fix and finding.severity is not Severity.INFO:
                summary = f"{finding.fix.summary}. For now, {final[name].place} overrides this line"
                yield replace(finding, fix=replace(finding.fix, summary=summary))


def _with_slips(config: Config, found: list[Finding]) -> Iterator[Finding]:
    """Add the slips in the lines as typed. Where one is the cause of a finding, only one stays."""
    lines = locations.Assignments(config.typed)
    macros = locations.MacroNames(
        [*known_knobs(), *DEFAULTS, *(each.name for each in config.typed)]
    )
    unparsed = {place_of(each) for each in found if each.severity is Severity.ERROR}
    causes: set[Place | None] = set()
    for line in config.typed:
        if not _TRANSFORM.fullmatch(knob_of(line.name)):
            never_variables = () if FREE_TEXT.search(line.name.upper()) else macros
            slips = list(macros.slips(line, never_variables))
            slips += () if line.place in unparsed else locations.trailing_comment(line)
            causes.update(map(place_of, slips))
            yield from slips
    for finding in found:
        place = place_of(finding)
        sources = chain([place], (each.place for each in lines.behind(place)))
        is_effect = bool(causes) and finding.rule in (SYNTAX, STRAY, UNDEFINED_MACRO)
        if not is_effect or causes.isdisjoint(sources):
            yield finding


def _outline(typed: str) -> Expr:
    """A line as an expression, with each macro's name in the place of its value."""
    return Expr(old_to_new(MACRO.sub(r"\1", typed)))


class _ConfigLinter:
    def __init__(self, config: Config, path: Path) -> None:
        self._config = config
        self._file = Place(str(path))
        self._lines = locations.Assignments(config.typed)
        self._settings: dict[str, Expanded] = {}
        self._transforms: list[Setting] = []
        self._unexpanded: list[FileError] = []
        for key, setting in config.macros.settings.items():
            if _TRANSFORM.fullmatch(knob_of(key)):
                self._transforms.append(setting)
                # A transform's macros are expanded for each job.
                self._settings[key.upper()] = Expanded(*setting[:2], setting.raw, setting.place, ())
                continue
            try:
                self._settings[key.upper()] = self._expanded(setting)
            except FileError as problem:
                self._unexpanded += [] if config.macros.unknown else [problem]
        self._values = {knob_of(each.name): each.text for each in self._settings.values()}
        self._ads = {side: self._advertised(side) for side in _LISTS_OF_ATTRIBUTES}
        self._parsed: dict[str, LintedExpr] = {}

    def _expanded(self, setting: Setting) -> Expanded:
        macros = self._config.macros
        macros.prefix = setting.name.rpartition(".")[0].lower()
        return macros.expanded(setting)

    def line_findings(self) -> Iterator[Finding]:
        """The faults of single settings, which are faults whatever the others say."""
        yield from map(locations.bad_syntax, self._unexpanded)
        roles = self._roles()
        for name, role in roles.items():
            yield from self._expression(name, role)
        used = {name.upper() for each in self._config.typed for name in MACRO.findall(each.raw)}
        for name, setting in self._settings.items():
            # A site's macro may hold a part of a value, so it is judged where it is used.
            is_part = name in used and knob_of(name) not in known_knobs() and unpaired(setting.text)
            if not (name in roles or is_part or _TRANSFORM.fullmatch(knob_of(name))):
                yield from (self._blamed(each, setting) for each in plain_value(setting))
        for each in self._transforms:
            yield from self._transform(each)

    def joint_findings(self) -> Iterator[Finding]:
        """The faults in how the settings work together. Call it after `line_findings`."""
        mistakes = [*self._owner_state(self._parsed), *self._job_policy(self._parsed)]
        mistakes += slow_timers(self._values)
        yield from (self._located(each.finding) for each in mistakes)

    def _expression(self, name: str, role: Role) -> Iterator[Finding]:
        setting = self._settings[name]
        linted, broken = self._parse(setting, role)
        if linted and not setting.unknown:
            self._parsed[name] = linted
        unknown = [each for each in setting.unknown if each.isidentifier()]
        if unknown:
            # Another file may define these. With names in their place, the rest can be checked.
            self._config.macros.variables = {each.lower(): each for each in unknown}
            with suppress(FileError):
                setting = self._expanded(self._config.macros.settings[name.lower()])
            self._config.macros.variables = {}
            linted = self._parse(setting, role)[0] or linted
        missing = [f"$({each})" for each in unknown if each.upper() not in known_knobs()]
        if linted:
            for mistake in self._check(linted, setting):
                if set(unknown).isdisjoint(mistake.attributes):
                    yield self._located(mistake.finding)
        elif unpaired(setting.text) or not (unknown or setting.unknown):
            yield from (self._blamed(self._located(each.finding), setting) for each in broken)
            return
        if broken and missing:
            problem = f"it does not parse unless another file defines {join_names(missing, 8)}"
            finding = in_value(setting, UNDEFINED_MACRO, problem, "Name that file too")
            yield replace(finding, severity=Severity.INFO)

    def _parse(self, setting: Expanded, role: Role) -> tuple[LintedExpr | None, list[Mistake]]:
        ad = self._ads[role.side].updated({setting.name: Expr(old_to_new(setting.text))})
        found, broken = parse_attributes(ad, {setting.name: role})
        linted = found.get(setting.name.lower())
        return (replace(linted, is_complete=False), []) if linted else (None, broken)

    def _blamed(self, finding: Finding, setting: Expanded) -> Finding:
        """Move a finding to the line of the macro that causes it, if its own line is sound."""
        own = self._lines.typed(setting.place)
        if unpaired(setting.text):
            for line in () if unpaired(own) else self._lines.behind(setting.place):
                if stray := unpaired(line.raw):
                    return in_value(line, finding.rule, stray, "Remove it, or add its partner")
        elif finding.rule is SYNTAX and not _outline(own).problem:
            for name in MACRO.findall(re.sub(r'"[^"]*"', "", own)):
                macro = self._settings.get(name.upper())
                if macro and macro.place and macro.text and macro.place != setting.place:
                    for mistake in unparsable(macro.name, Expr(old_to_new(macro.text))):
                        moved = locations.placed(mistake.finding, macro.place, macro.name)
                        return self._blamed(moved, macro)
        return finding

    def _transform(self, setting: Setting) -> Iterator[Finding]:
        place = setting.place or self._file
        if not setting.raw.startswith("["):
            lines = self._config.blocks.get(
                place, [Line(setting.raw, place)] if setting.raw else []
            )
            yield from lint_transform(lines, self._settings.values())
        elif stray := unpaired(re.sub(r"(?s)/\*.*?\*/", "", setting.raw)):
            yield in_value(setting, SYNTAX, stray, "Remove it, or add its partner")
        elif knob_of(setting.name).startswith("JOB_TRANSFORM"):
            problem = "the ClassAd form of a transform is ignored by HTCondor 25.14"
            yield in_value(setting, NO_EFFECT, problem, "Write it with REQUIREMENTS and SET lines")

    def _advertised(self, side: Side | None) -> ClassAd:
        """The attributes that the file puts into each slot's ad, each job's, or a daemon's."""
        lists = filter(_LISTS_OF_ATTRIBUTES[side].fullmatch, self._values)
        names = re.findall(r"\w+", " ".join(self._values[knob] for knob in lists))
        values = {name: self._values.get(name.upper()) or "undefined" for name in names}
        return ClassAd({name: Expr(old_to_new(text)) for name, text in values.items()})

    def _roles(self) -> dict[str, Role]:
        roles = {}
        for name, setting in self._settings.items():
            knob = knob_of(setting.name)
            fitting = [role for pattern, role in _ROLES.items() if re.fullmatch(pattern, knob)]
            fitting += [Role(side) for side, ad in self._ads.items() if knob in ad]
            is_size = knob.startswith("JOB_DEFAULT") and _SIZE_WITH_UNIT.fullmatch(setting.text)
            if fitting and setting.text.strip() and not is_size:
                roles[name] = fitting[0]
        return roles

    def _check(self, linted: LintedExpr, setting: Expanded) -> list[Mistake]:
        macros = list(self._bare_macros(linted, setting))
        mistakes = list(check_expressions([linted]))
        if any(linted.attribute in ad for ad in self._ads.values()):
            mistakes += unquoted_value(linted)
        if spliced := list(spliced_macro(linted, self._lines.typed(setting.place))):
            mistakes = [each for each in mistakes if each.rule is not PRECEDENCE] + spliced
        # A macro's name may also look misspelt or unquoted, which is the same mistake.
        names = {each.attributes[0] for each in macros}
        return macros + [each for each in mistakes if names.isdisjoint(each.attributes)]

    def _bare_macros(self, linted: LintedExpr, setting: Expanded) -> Mistakes:
        for node, scope, name in linted.references:
            if scope == "target" or name in linted.ad or is_known(name.lower()):
                continue
            is_also_expanded = f"$({name.lower()})" in setting.raw.lower()
            if not is_also_expanded and self._is_macro(name):
                problem = f"{name} is a configuration macro, not an attribute, so it is undefined"
                advice = f"Write $({name})"
                advice += f", or add {name} to STARTD_ATTRS" * (linted.role.side is Side.SLOT)
                yield linted.mistake(BARE_MACRO, node, problem, advice)

    def _is_macro(self, name: str) -> bool:
        return name.upper() in self._values or name.lower() in map(str.lower, DEFAULTS)

    def _owner_state(self, parsed: Mapping[str, LintedExpr]) -> Mistakes:
        is_owner = Expr(old_to_new(self._values.get("IS_OWNER", DEFAULTS["IS_OWNER"])))
        for name, start in parsed.items():
            if re.fullmatch(rf"{_SLOT}START", knob_of(name)):
                # IS_OWNER may have START pasted in as a macro, but `follows_start` needs its name.
                by_name = Expr(is_owner.text.replace(start.expr.text, "START", 1))
                is_followed = follows_start(is_owner) or follows_start(by_name)
                yield from false_without_job(start, is_followed=is_followed)

    def _job_policy(self, parsed: Mapping[str, LintedExpr]) -> Mistakes:
        def named(action: str) -> dict[str, LintedExpr]:
            stem = f"SYSTEM_PERIODIC_{action}"
            tags = re.findall(r"\w+", self._values.get(f"{stem}_NAMES", "").upper())
            wanted = {stem, *(f"{stem}_{tag}" for tag in tags)}
            knobs = {knob_of(name): linted for name, linted in parsed.items()}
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
        with_prefix = (each for each in self._settings.values() if knob_of(each.name) == name)
        setting = self._settings.get(name) or next(with_prefix, None)
        if setting is None or setting.place is None:
            return locations.placed(finding, self._file)
        return self._lines.locate(finding, setting, setting.place)
