"""HTCondor's configuration: the tools' own, and that of a running daemon."""

import re
import textwrap
from collections.abc import Collection, Mapping, Sequence

from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.tools import BRIEF, Tools, error_text, failure
from scheduler_core.model import KnobValue
from scheduler_core.model.daemon_config import DaemonSetting
from scheduler_core.model.units import natural_order
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import Runner, ToolError

_KINDS = ("collector", "negotiator", "schedd", "master", "startd")
_LISTED = re.compile(r"^([\w.]+) @?=", re.MULTILINE)
_ANSWER = re.compile(r"^[\w.]+ (?:= ?|@=\w+\n)(.*?)(?:\n@\w+)?\n # at: ", re.MULTILINE | re.DOTALL)
_DUMPED = re.compile(
    r"^(?P<knob>\S+) (?:= ?(?P<raw>.*)|@=end\n(?P<raw_lines>(?: .*\n)*)@end)\n"
    r" # at: (?P<source>.*)\n"
    r" # expanded: (?P<value>.*(?:\n #   .*)*)"
    r"(?:\n # default: (?P<default>.*(?:\n #   .*)*))?",
    re.MULTILINE,
)
_UNDEFINED = re.compile(r"^Not defined: (\S+)", re.MULTILINE)


def local_schedd_name(runner: Runner) -> str | None:
    """The schedd that the tools use unless told otherwise, if their machine runs one.

    No daemon is asked, so the answer is the same when the schedd or the collector is down.
    """
    knobs = ("DAEMON_LIST", "SCHEDD_HOST", "SCHEDD_NAME", "FULL_HOSTNAME", "SCHEDD_DAEMON_AD_FILE")
    macros = [f"={knob}=$({knob})" for knob in knobs]
    done = runner.run(["condor_config_val", "-macro", *macros], seconds=BRIEF)
    if done.status:
        raise ToolError(f"HTCondor's configuration cannot be read ({error_text(done)})")
    values = dict(re.findall(r"^=(\w+)=(.*)", done.out, re.MULTILINE))
    daemons, elsewhere, name, host, ad_file = (values.get(knob, "").strip() for knob in knobs)
    if elsewhere or "SCHEDD" not in re.split(r"[\s,]+", daemons.upper()):
        return None
    # Only the schedd's ad file shows that a personal schedd has put its user's name in front.
    ad = runner.run(["cat", "--", ad_file], seconds=BRIEF).out
    if written := re.search(r'^Name = "(.+)"$', ad, re.MULTILINE):
        return written[1]
    return full_daemon_name(name, host)


def full_daemon_name(configured: str, host: str) -> str:
    if configured in ("", host, host.partition(".")[0]):
        return host
    return configured if "@" in configured else f"{configured}@{host}"


def knob_names(tools: Tools, daemon: Sequence[str], pattern: str) -> list[str]:
    """The knobs that match `pattern` in a daemon, such as `["-address", ADDRESS]`."""
    text = tools.text("condor_config_val", *daemon, "-dump", pattern, seconds=BRIEF)
    return _LISTED.findall(text)


def knob_values(tools: Tools, daemon: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The values in force, expanded. Some defaults are known only to the daemon's code."""
    done = tools.attempt("condor_config_val", *daemon, "-verbose", *names, seconds=BRIEF)
    undefined = {name.upper() for name in _UNDEFINED.findall(f"{done.out}\n{done.err}")}
    defined = [name.upper() for name in names if name.upper() not in undefined]
    # Matched by position, because an answer may bear a longer name, such as SCHEDD.KNOB.
    values = _ANSWER.findall(done.out)
    if len(values) != len(defined):
        raise ToolError(f"it did not give its configuration ({error_text(done)})")
    return {name: value.strip() for name, value in zip(defined, values, strict=True)}


def all_settings(tools: Tools, address: str) -> list[DaemonSetting]:
    """Every knob that a daemon lists, those that were changed first."""
    done = tools.attempt("condor_config_val", "-address", address, "-dump", "-verbose")
    settings = settings_in(done.out)
    if done.status or not settings:
        raise failure("condor_config_val", done)
    return sorted(settings, key=lambda each: (not each.is_changed, each.knob.upper()))


def settings_in(dump: str) -> list[DaemonSetting]:
    def unindented(text: str) -> str:
        return text.replace("\n #   ", "\n").strip()

    return [
        DaemonSetting(
            knob=found["knob"],
            value=unindented(found["value"]),
            raw=textwrap.dedent(found["raw"] or found["raw_lines"] or "").strip(),
            source=found["source"],
            default=found["default"] and unindented(found["default"]),
        )
        for found in _DUMPED.finditer(dump)
        # HTCondor tracks its processes by these variables, which only look like knobs.
        if not re.fullmatch(r"ANCESTOR_\d+", found["knob"])
    ]


def ask_daemons(
    tools: Tools, knob: str, startds: Collection[str] | None, absent: Mapping[str, str]
) -> list[KnobValue]:
    """Ask each daemon for a knob. `absent` has unlisted startds, asked only if they are named.

    Raises ToolError if the collector does not say which daemons there are.
    """
    kinds = _KINDS if startds is None else ("startd",)
    listed = at_once(lambda kind: central_manager.addresses(tools, kind), kinds)
    if startds is not None:
        listed = [{**absent, **listed[0]}]
    daemons = [
        (kind, name, addresses[name])
        for kind, addresses in zip(kinds, listed, strict=True)
        for name in sorted(addresses, key=natural_order)
        if startds is None or name in startds
    ]
    return at_once(lambda daemon: _ask(tools, knob, *daemon), daemons)


def _ask(tools: Tools, knob: str, kind: str, name: str, address: str) -> KnobValue:
    words = ("-address", address, "-verbose", knob)
    try:
        done = tools.attempt("condor_config_val", *words, seconds=BRIEF)
    except ToolError as error:
        return KnobValue(daemon=kind, name=name, problem=str(error))
    if answer := _ANSWER.search(done.out):
        value = textwrap.dedent(answer[1]).strip()
        source = done.out[answer.end() :].partition("\n")[0]
        return KnobValue(daemon=kind, name=name, value=value, source=source)
    if _UNDEFINED.search(f"{done.out}\n{done.err}"):
        return KnobValue(daemon=kind, name=name)
    return KnobValue(daemon=kind, name=name, problem=str(failure("condor_config_val", done)))
