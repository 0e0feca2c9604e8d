"""What calls of all the tools share: the pool to ask, deadlines, and the reading of failures."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass

from scheduler_core.classad import AdFormatError, ClassAd, read_ads
from scheduler_core.condor_cli.change_commands import log_command
from scheduler_core.transport.runner import Completed, LocalRunner, Runner, ToolError

#: Deadlines, in seconds: for what we can do without, for one request, and for a whole listing.
#: The tools themselves give up on a silent schedd after 20 s.
BRIEF, ORDINARY, LONG = 10, 60, 900

_DENIAL = re.compile(r'"DENIED"|PERMISSION.DENIED', re.IGNORECASE)
_BAD_CONSTRAINT = re.compile(r"(invalid|parse error in|could not parse) constraint", re.IGNORECASE)
_MAX_QUOTED = 200
_REFUSED = re.compile(r'"DENIED" from server for user (\S+) using (?:method (\w+))?')
_TRIED = re.compile(r"Failed to authenticate using (\w+)")
_NO_METHOD = re.compile(r"AUTHENTICATE:|Failed to received? post-auth|No auth methods")
_REMEDIES = {
    "IDTOKENS": "get a token with condor_token_request",
    "TOKEN": "get a token with condor_token_request",
    "KERBEROS": "get a ticket with kinit",
    "SCITOKENS": "renew your bearer token",
    "SSL": "check the certificates",
    "FS": "FS works only on the daemon's own machine, which --ssh reaches",
}


class Denied(ToolError):
    """The daemon is there, but does not let this user do that."""


class BadConstraint(ToolError):
    """The tool cannot take this constraint."""


@dataclass(frozen=True)
class Tools:
    runner: Runner
    #: The collector to ask, if not the configured one.
    pool: str | None = None

    def attempt(
        self, tool: str, *words: str, seconds: float = ORDINARY, stdin: str = ""
    ) -> Completed:
        """Run a tool, whatever its exit status."""
        return self.runner.run(self.argv(tool, words), seconds=seconds, stdin=stdin)

    def change(
        self, tool: str, *words: str, seconds: float = ORDINARY, stdin: str = ""
    ) -> Completed:
        """Run a tool that changes the pool, whatever its exit status, and log it for the audit."""
        log_command(self.argv(tool, words), stdin)
        return self.attempt(tool, *words, seconds=seconds, stdin=stdin)

    def tell(self, tool: str, *words: str) -> None:
        """Run and log a tool that changes the pool, and raise if its exit status is a failure."""
        if (done := self.change(tool, *words)).status:
            raise failure(tool, done)

    def argv(self, tool: str, words: Iterable[str]) -> list[str]:
        return [tool, *(("-pool", self.pool) if self.pool else ()), *words]

    def text(self, tool: str, *words: str, seconds: float = ORDINARY) -> str:
        done = self.attempt(tool, *words, seconds=seconds)
        # condor_q can lose its schedd and still exit 0.
        if done.status or "Failed to fetch ads" in done.err:
            raise failure(tool, done)
        return done.out

    def ads(
        self, tool: str, *words: str, attributes: Iterable[str] = (), seconds: float = ORDINARY
    ) -> list[ClassAd]:
        """Ads, whole with no `attributes`. Read as JSON: in -long a newline can forge others."""
        names = ",".join(attributes)
        projection = ("-attributes", names) if names else ()
        return ads_in(self.text(tool, *words, "-json", *projection, seconds=seconds), tool)


def ads_in(text: str, tool: str) -> list[ClassAd]:
    try:
        return read_ads(text, tool, check=False).ads
    except AdFormatError as error:
        raise ToolError(f"its answer cannot be read ({error})") from None


def failure(tool: str, done: Completed) -> ToolError:
    said = error_text(done)
    if reason := why_turned_away(done.err or done.out):
        return Denied(reason)
    if _DENIAL.search(done.err):
        return Denied(f"it does not accept this user ({tool}: {said})")
    if _BAD_CONSTRAINT.search(done.err):
        return BadConstraint(f"{tool} does not accept the constraint: {said}")
    return ToolError(f"it cannot be reached, and may be down or hung ({tool}: {said})")


def why_turned_away(said: str) -> str:
    """A clause to follow the daemon's name, from a tool's output. Empty for another fault."""
    if refused := _REFUSED.search(said):
        user, method = refused.groups()
        if not method or user.endswith("@unmapped"):
            return (
                f"it could not tell who you are, and refuses {user}; "
                "you need credentials that it knows"
            )
        return f"it knows you as {user} (by {method}), but its ALLOW and DENY settings refuse you"
    if methods := list(dict.fromkeys(_TRIED.findall(said))):
        remedy = next((f"; {text}" for each, text in _REMEDIES.items() if each in methods), "")
        return f"authentication failed, as it took no proof by {' or '.join(methods)}{remedy}"
    if _NO_METHOD.search(said):
        return (
            "authentication failed, as you have credentials for none of the methods that it takes "
            "(SEC_DEFAULT_AUTHENTICATION_METHODS)"
        )
    return ""


def error_text(done: Completed) -> str:
    """What a tool said of its failure, on one line, without addresses and stock advice."""
    text = (done.err.strip() or done.out).partition("Extra Info:")[0]
    text = " ".join(re.sub(r"\?[^<>\s]*>", ">", text).split()).lstrip("- ")
    text = text[:_MAX_QUOTED] + "..." * (len(text) > _MAX_QUOTED)
    return text or f"exit status {done.status}"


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
