"""Finding a daemon by the name that a person typed."""

from collections.abc import Collection

from scheduler_core.condor_cli.central_manager import addresses
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.units import natural_order

_MOST_NAMED = 8


class NoSuchDaemon(LookupError):
    """The name fits no daemon, or several. The text is a sentence for the user."""


def find_daemon(tools: Tools, kind: DaemonKind, typed: str = "") -> tuple[DaemonId, str]:
    """The daemon and its address. Raises NoSuchDaemon, or ToolError for the collector."""
    listed = addresses(tools, kind)
    name = daemon_named(kind, typed, listed)
    return DaemonId(kind, name), listed[name]


def daemon_named(kind: DaemonKind, typed: str, names: Collection[str]) -> str:
    """The one name that `typed` is, or whose machine it is. Empty means the only one."""
    wanted = typed.lower()
    fitting = [name for name in names if name.lower() == wanted] or [
        name for name in names if not wanted or wanted in _spellings(name.lower())
    ]
    if len(fitting) == 1:
        return fitting[0]
    if not names:
        raise NoSuchDaemon(f"the collector lists no {kind}")
    choices = sorted(fitting or names, key=natural_order)
    listed = ", ".join(choices[:_MOST_NAMED]) + ", ..." * (len(choices) > _MOST_NAMED)
    problem = "name one of them" if fitting else f"none is called {typed}"
    raise NoSuchDaemon(f"of the pool's {kind}s, {problem}: {listed}")


def _spellings(name: str) -> tuple[str, ...]:
    own, at, host = name.rpartition("@")
    short = host.partition(".")[0]
    return host, short, own + at + short
