"""Lint for the plain value of a single setting."""

import re
from collections.abc import Iterator
from dataclasses import replace

from scheduler_core.classad import ERROR, UNDEFINED
from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.config.settings import NO_EFFECT, FinalSettings, at_line, knob_of
from scheduler_core.diagnosis.lint.config.slot_types import SLOT_TYPE, check_items
from scheduler_core.diagnosis.lint.locations import in_value
from scheduler_core.diagnosis.lint.punctuation import STRAY, needless_marks, unpaired
from scheduler_core.files.condor_config.knobs import KnobKind, find_knob
from scheduler_core.files.macros.expand import Expanded
from scheduler_core.files.macros.functions import constant_value
from scheduler_core.files.macros.lines import excerpt

BAD_VALUE = Rule("bad-value", Severity.ERROR, "The value is of the wrong type.")
#: Settings whose value is a host, a path or a list of words, which HTCondor takes with its quotes.
_NEVER_QUOTED = re.compile(
    r"(?:CONDOR|COLLECTOR|NEGOTIATOR|CONDOR_VIEW|TCP_FORWARDING)_HOST|(?:UID|FILESYSTEM)_DOMAIN"
    r"|(?:DC_)?DAEMON_LIST|(?:ALLOW|DENY)_\w+|FLOCK_(?:TO|FROM)|CCB_ADDRESS|NETWORK_INTERFACE"
    r"|SEC_\w+_(?:METHODS|AUTHENTICATION|ENCRYPTION|INTEGRITY)|\w+_(?:NAMES|ATTRS|JOBLIST)"
    r"|LOCAL_(?:DIR|CONFIG_FILE|CONFIG_DIR)|EXECUTE|SPOOL|LOG|SLOT_TYPE_\d+|QUEUE_SUPER_USERS"
)
# A shell, a program or a pattern reads these, and has its own rules for quotes and brackets.
FREE_TEXT = re.compile(r"ARGS|ARGUMENTS|REGEX|ENV|DESCRIPTION|SIGNATURE|COLLECTOR_NAME|PASSWORD")
#: What each kind takes, in words, and the text that it takes in place of a constant expression.
_WANTED = {
    KnobKind.BOOLEAN: ("true or false", ""),
    KnobKind.BOOLEAN_BY_INITIAL: ("true or false", "[tf].*"),
    KnobKind.BOOLEAN_OR_AUTO: ("true, false or auto", "auto"),
    KnobKind.NUMBER: ("a number", ""),
    KnobKind.LENIENT_NUMBER: ("a number", ""),
    KnobKind.LOG_SIZE: (
        "a size or a time, such as 10 Mb",
        r"\+?\d+\s*(?:[bdghkstw][a-z]*|m|m[bi][a-z]*)?",
    ),
    KnobKind.SECURITY: ("REQUIRED, PREFERRED, OPTIONAL or NEVER", "[rytpofn].*"),
}
#: These are evaluated against an ad, so an attribute's name in them is no fault.
_READ_WITH_AD = re.compile(
    r"CGROUP_\w+_LIMIT(?:_EXPR)?|DOCKER_(?:DROP_ALL_CAPABILITIES|SHM_SIZE)|MAX_TRANSFER_\w+_MB"
    r"|(?:SCHEDD_)?ENABLE_(?:PEEK|SSH_TO)_JOB|MUST_MODIFY_REQUEST_EXPRS|STARTER_ALLOW_\w+"
    r"|NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD|USE_DEFAULT_CONTAINER|CLAIM_WORKLIFE"
    r"|JOB_DEFAULT_LEASE_DURATION"
)
_WORDS = re.compile(r"[\w ,]+")
_NO_ATTRIBUTE = re.compile(r"yes|no|on|off|[tfyn]|tr[eu]+|f[als]+e?", re.IGNORECASE)


def plain_value(setting: Expanded) -> Iterator[Finding]:
    """Check the value of a setting that holds no expression of policy."""
    knob, text = knob_of(setting.name), setting.text.strip()
    if knob in ("JOB_ROUTER_ENTRIES", "JOB_ROUTER_DEFAULTS") and text:
        problem = "the ClassAd form of routes is not read by HTCondor 25"
        finding = in_value(setting, NO_EFFECT, problem, "Use JOB_ROUTER_ROUTE_<name>")
        yield replace(finding, severity=Severity.INFO)
    if setting.unknown or not text:
        return
    if SLOT_TYPE.fullmatch(knob) and not (unpaired(text) or needless_marks(text)):
        yield from check_items(setting, text)
    if "\n" in text:
        return
    if wrong := _wrong_type(setting, knob, text):
        yield wrong
    elif _is_checked(knob, text) and (stray := unpaired(text)):
        yield in_value(setting, STRAY, stray, "Remove it, or add its partner")
    elif _NEVER_QUOTED.fullmatch(knob) and (stray := needless_marks(text)):
        yield in_value(setting, STRAY, stray, "Write it bare")


def check_limits(settings: FinalSettings) -> Iterator[Finding]:
    """Any name may be a concurrency limit, so only one that no macro uses is taken for one."""
    for each in settings:
        knob = knob_of(each.name)
        if knob.endswith("_LIMIT") and not (find_knob(knob) or knob in settings.mentioned):
            text = settings.exact(each.name, "NEGOTIATOR") or ""
            if _WORDS.fullmatch(text) and not isinstance(constant_value(text), int | float):
                problem = f"{each.name} is {excerpt(text)} and not a number"
                problem += ", so the negotiator stops once a job names that concurrency limit"
                finding = at_line(each, BAD_VALUE, problem, "Write a number")
                yield replace(finding, severity=Severity.WARNING)


def _is_checked(knob: str, text: str) -> bool:
    """In arguments and environments, only a double quote must have a partner."""
    if not FREE_TEXT.search(knob):
        return True
    return bool(re.search("ARG|ENV", knob)) and text.replace('\\"', "").count('"') % 2 == 1


def _wrong_type(setting: Expanded, knob: str, text: str) -> Finding | None:
    known = find_knob(knob)
    if known is None or known.kind is KnobKind.OTHER:
        return None
    kind, (wanted, literal) = known.kind, _WANTED[known.kind]
    if re.fullmatch(literal, text, re.IGNORECASE) or text.lower() == known.default:
        return None
    value = None if kind in (KnobKind.LOG_SIZE, KnobKind.SECURITY) else constant_value(text)
    if (
        value in (UNDEFINED, ERROR)
        and _READ_WITH_AD.fullmatch(knob)
        and not _NO_ATTRIBUTE.fullmatch(text)
    ):
        return None
    outcome, severity = "a daemon that reads it stops", Severity.ERROR
    if not isinstance(value, int | float):
        if kind is KnobKind.LENIENT_NUMBER:
            outcome = "HTCondor ignores or misreads it"
    elif knob.startswith("GROUP_QUOTA_DYNAMIC_") and not 0 <= value <= 1:
        wanted = "a fraction from 0 to 1"
    elif knob.startswith("GROUP_QUOTA_") and value < 0:
        wanted = "0 or more"
    elif wanted == "a number" and isinstance(value, bool) and knob != "DAGMAN_USE_STRICT":
        outcome, severity = f"HTCondor takes it for {value:d}", Severity.WARNING
    elif wanted != "a number" and value not in (0, 1):
        outcome, severity = "HTCondor takes it for true", Severity.WARNING
    else:
        return None
    problem = f"{excerpt(text)} is not {wanted}, so {outcome}"
    advice = f"Write {wanted}, with nothing else on the line"
    return replace(in_value(setting, BAD_VALUE, problem, advice), severity=severity)
