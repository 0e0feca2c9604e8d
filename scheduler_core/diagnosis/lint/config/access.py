"""Lint for the right to change a pool, where the settings give it to everybody."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.config.settings import (
    FinalSettings,
    at_line,
    items,
    knob_of,
    prefix_of,
)
from scheduler_core.files.condor_config.knobs import TOOLS, daemon_names
from scheduler_core.files.macros.expand import Expanded

OPEN_ACCESS = Rule("open-access", Severity.WARNING, "Everybody has write or admin rights.")
_ADMIN_LEVELS = ("ADMINISTRATOR", "CONFIG", "DAEMON", "NEGOTIATOR")
#: HTCondor's own recommendation gives WRITE to every user who can authenticate.
_WRITE_LEVELS = ("WRITE", "ADVERTISE_MASTER", "ADVERTISE_SCHEDD", "ADVERTISE_STARTD")
_ANY_HOST = r"(?:\*|0\.0\.0\.0/0|::/0)"
_EVERYBODY = re.compile(rf"(?:\*(?:@\*)?/)?{_ANY_HOST}|\*@\*")
_UNAUTHENTICATED = re.compile(rf"(?:unauthenticated@(?:\*|unmapped)|\*@unmapped)(?:/{_ANY_HOST})?")
_USER_ON_ANY_HOST = re.compile(rf"[^/@]+@[^/]+(?:/{_ANY_HOST})?")
#: The methods of authentication that anybody passes, with the entries that they then match.
_WITHOUT_PROOF = {"CLAIMTOBE": (_EVERYBODY, _USER_ON_ANY_HOST), "ANONYMOUS": (_EVERYBODY,)}
#: HTCondor reads only the first letter, and also takes YES and TRUE.
_REQUIRED = re.compile(r"\s*[RYT]", re.IGNORECASE)
_ANYBODY = "anybody who can reach the port"
_NARROW = "Name the users or hosts that need these rights"
_ALL_TRUSTED = "QUEUE_ALL_USERS_TRUSTED"
_MOST_DAEMONS = 100


class _Opening(NamedTuple):
    whom: str
    advice: str


def check_access(settings: FinalSettings) -> Iterator[Finding]:
    own = [each.name for each in settings if knob_of(each.name).startswith(("ALLOW_", "SEC_"))]
    daemons = [prefix_of(name) for name in own]
    daemons += [
        each for each in daemon_names() for name in own if name.upper().endswith(f"_{each}")
    ]
    # One line may open several levels on several daemons. Its gravest finding comes first.
    found: dict[object, Finding] = {}
    for level in (*_ADMIN_LEVELS, *_WRITE_LEVELS):
        for daemon in sorted({"", *daemons} - TOOLS)[:_MOST_DAEMONS]:
            if finding := _Level(settings, level, daemon).finding():
                found.setdefault((finding.file, finding.line), finding)
    yield from found.values()
    if settings.number(_ALL_TRUSTED, "SCHEDD") and (line := settings.value(_ALL_TRUSTED, "SCHEDD")):
        problem = f"{_ALL_TRUSTED} lets everybody with WRITE rights change anybody's jobs"
        yield at_line(line, OPEN_ACCESS, problem, "Name the admins in QUEUE_SUPER_USERS instead")


class _Level:
    """One level of access, as one daemon sees it."""

    def __init__(self, settings: FinalSettings, level: str, daemon: str) -> None:
        self._settings, self._level, self._daemon = settings, level, daemon
        self._levels = [level, "DAEMON"] if level.startswith("ADVERTISE") else [level]
        if "DAEMON" in self._levels and settings.number("LEGACY_ALLOW_SEMANTICS", daemon):
            self._levels.append("WRITE")
        self._levels.append("DEFAULT")
        self._allowed = self._first(f"ALLOW_{{}}_{daemon}", "ALLOW_{}")
        self._denied = _entries(self._first(f"DENY_{{}}_{daemon}", "DENY_{}"))
        self._authentication = self._first("SEC_{}_AUTHENTICATION")
        self._methods = self._first("SEC_{}_AUTHENTICATION_METHODS")

    def _first(self, *forms: str) -> Expanded | None:
        """The setting for this level, or else for the levels that it falls back on."""
        names = (form.format(level) for level in self._levels for form in forms)
        values = (self._settings.value(name, self._daemon) for name in names)
        return next(filter(None, values), None)

    def finding(self) -> Finding | None:
        if self._allowed is None or any(map(_EVERYBODY.fullmatch, self._denied)):
            return None
        for entry in _entries(self._allowed):
            if opening := self._unauthenticated(entry) or self._authenticated(entry):
                whom, advice = opening
                problem = f"In {self._allowed.name}, {entry} gives {self._level} rights to {whom}"
                line = self._settings.line_with(entry, self._allowed)
                return at_line(line, OPEN_ACCESS, problem, advice)
        return None

    def _unauthenticated(self, entry: str) -> _Opening | None:
        """Required encryption is not enough: from release 24 it works without authentication."""
        setting = self._authentication
        # A macro from another file may well say REQUIRED.
        is_required = setting and (setting.unknown or _REQUIRED.match(setting.text))
        is_let_in = _EVERYBODY.fullmatch(entry) or _UNAUTHENTICATED.fullmatch(entry)
        if is_required or not is_let_in or any(map(_UNAUTHENTICATED.fullmatch, self._denied)):
            return None
        knob, why = "SEC_DEFAULT_AUTHENTICATION", "no file that was read requires authentication"
        if setting:
            knob, why = setting.name, f"{setting.name} is {setting.text}"
        joint = "and" if self._level in _ADMIN_LEVELS else "or"
        return _Opening(f"{_ANYBODY}, as {why}", f"{_NARROW}, {joint} set {knob} = REQUIRED")

    def _authenticated(self, entry: str) -> _Opening | None:
        methods = {each.upper() for each in _entries(self._methods)}
        for method, patterns in _WITHOUT_PROOF.items():
            if self._methods and method in methods and any(p.fullmatch(entry) for p in patterns):
                whom = f"{_ANYBODY}, as the method {method} asks for no proof"
                return _Opening(whom, f"Take {method} out of {self._methods.name}")
        # Only daemons and admins hold the pool's password.
        if _EVERYBODY.fullmatch(entry) and self._level in _ADMIN_LEVELS and methods != {"PASSWORD"}:
            return _Opening("every user who can authenticate", _NARROW)
        return None


def _entries(setting: Expanded | None) -> list[str]:
    return items(setting.text) if setting else []
