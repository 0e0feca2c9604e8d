"""One knob, as each of a pool's daemons has it."""

from collections.abc import Collection, Mapping

from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.config_val import knob_definition
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import KnobValue
from scheduler_core.model.units import natural_order
from scheduler_core.pools.condor.cache.feed_reader import at_once
from scheduler_core.transport.runner import ToolError

_KINDS = ("collector", "negotiator", "schedd", "master", "startd")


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

    def ask(daemon: tuple[str, str, str]) -> KnobValue:
        kind, name, address = daemon
        try:
            value, source = knob_definition(tools, ("-address", address), knob)
        except ToolError as error:
            return KnobValue(daemon=kind, name=name, problem=str(error))
        return KnobValue(daemon=kind, name=name, value=value, source=source)

    return at_once(ask, daemons)
