"""HTCondor's configuration: the tools' own, and that of a running daemon."""

import re
import shutil
import textwrap
from collections.abc import Sequence

from scheduler_core.condor_cli.tools import BRIEF, Tools, error_text, failure
from scheduler_core.transport.runner import LocalRunner, Runner, ToolError

_LISTED = re.compile(r"^([\w.]+) @?=", re.MULTILINE)
_ANSWER = re.compile(r"^[\w.]+ (?:= ?|@=\w+\n)(.*?)(?:\n@\w+)?\n # at: ", re.MULTILINE | re.DOTALL)
_UNDEFINED = re.compile(r"^Not defined: (\S+)", re.MULTILINE)


def is_configured() -> bool:
    """Whether the tools are on PATH and find a configuration. No daemon is contacted."""
    if not all(map(shutil.which, ("condor_q", "condor_status", "condor_config_val"))):
        return False
    try:
        done = LocalRunner().run(["condor_config_val", "-config"], seconds=BRIEF)
    except ToolError:
        return True
    # A configuration with a mistake in it is still the one meant, and its error should be seen.
    return "Neither the environment variable" not in done.out + done.err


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


def knob_definition(tools: Tools, daemon: Sequence[str], name: str) -> tuple[str | None, str]:
    """The value in force, or None if it is not defined; and the place that set it."""
    done = tools.attempt("condor_config_val", *daemon, "-verbose", name, seconds=BRIEF)
    if answer := _ANSWER.search(done.out):
        return textwrap.dedent(answer[1]).strip(), done.out[answer.end() :].partition("\n")[0]
    if _UNDEFINED.search(f"{done.out}\n{done.err}"):
        return None, ""
    raise failure("condor_config_val", done)
