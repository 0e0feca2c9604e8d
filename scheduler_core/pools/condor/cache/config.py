"""Reading the knobs that a diagnosis needs from the daemons. Not learning one is no failure."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress

from scheduler_core.condor_cli.config_val import knob_names, knob_values
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Slot
from scheduler_core.pools.condor.cache.feed_reader import FeedReader, Parts
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import ToolError

#: A kind of daemon, and the words that point condor_config_val at one.
_Daemon = tuple[str, tuple[str, ...]]

_REST_SECONDS = 300
_STARTDS_ASKED = 4

# The knobs that belong to each kind of daemon. A schedd's shadows and a startd's starters read
# the same files as it does.
_KNOBS = {
    "SCHEDD": (
        r"SYSTEM_PERIODIC_\w+", r"MAX_JOBS_(RUNNING|SUBMITTED|PER_OWNER|PER_SUBMISSION)",
        "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER", "START_(LOCAL|SCHEDULER)_UNIVERSE",
        "SCHEDD_INTERVAL", "PERIODIC_EXPR_INTERVAL", "SHADOW_QUEUE_UPDATE_INTERVAL",
        "JOB_DEFAULT_LEASE_DURATION", "SYSTEM_MAX_RELEASES", "TCP_KEEPALIVE_INTERVAL",
    ),
    "STARTD": ("IS_OWNER", "UPDATE_INTERVAL", "STARTER_UPDATE_INTERVAL", "CLAIM_WORKLIFE"),
    "NEGOTIATOR": (
        "NEGOTIATOR_(INTERVAL|CYCLE_DELAY|UPDATE_INTERVAL)",
        r"[\w.]+_LIMIT", r"CONCURRENCY_LIMIT_DEFAULT[\w.]*",
        r"GROUP_(ACCEPT_SURPLUS|AUTOREGROUP|QUOTA|NAMES)[\w.]*",
    ),
}  # fmt: skip


class ConfigCache:
    def __init__(
        self,
        tools: Tools,
        schedds: Callable[[], Sequence[Schedd]],
        slots: Callable[[], Sequence[Slot]],
    ) -> None:
        self._tools, self._schedds, self._slots = tools, schedds, slots
        self._settings_by_kind: dict[str, Mapping[str, str]] = {}
        self.reader = FeedReader(self._read, _REST_SECONDS)

    def poll(self, *, fresh: bool) -> list[Future[None]]:
        """Knobs seldom change, so they are read `fresh` only until each kind of daemon answers."""
        return self.reader.poll(fresh=fresh and len(self._settings_by_kind) < len(_KNOBS))

    def _read(self, _fresh: bool) -> Parts:
        daemons = self._daemons()
        answers = list(zip(daemons, at_once(self._ask, daemons), strict=True))
        for kind in _KNOBS:
            if given := [knobs.items() for (each, _), knobs in answers if each == kind and knobs]:
                # Where daemons of one kind disagree, no one value is the pool's.
                self._settings_by_kind[kind] = dict(set(given[0]).intersection(*given))
        merged = [pair for knobs in self._settings_by_kind.values() for pair in knobs.items()]
        return {"settings": dict(sorted(merged))}

    def _daemons(self) -> list[_Daemon]:
        # IS_OWNER matters most where a slot is in that state; and a silent startd will not answer.
        slots = sorted(
            (slot for slot in self._slots() if slot.ad.has_fetched("myaddress")),
            key=lambda slot: (slot.state != "Owner", -slot.ad.integer("LastHeardFrom")),
        )
        startds = list(dict.fromkeys(slot.ad.string("MyAddress") for slot in slots))
        schedds = [each.address for each in self._schedds()]
        return [
            ("NEGOTIATOR", ("-negotiator",)),
            *(("STARTD", ("-address", each)) for each in startds[:_STARTDS_ASKED] if each),
            *(("SCHEDD", ("-address", each) if each else ("-schedd",)) for each in schedds),
        ]

    def _ask(self, daemon: _Daemon) -> Mapping[str, str]:
        kind, where = daemon
        pattern = "|".join(_KNOBS[kind])
        with suppress(ToolError):
            listed = knob_names(self._tools, where, pattern)
            plain = {_unprefixed(name.upper(), kind) for name in listed}
            if names := sorted(name for name in plain if re.fullmatch(pattern, name)):
                return knob_values(self._tools, where, names)
        return {}


def _unprefixed(knob: str, kind: str) -> str:
    """A dot may follow a daemon's name, but is also part of the names of groups and limits."""
    return knob.removeprefix("NEGOTIATOR.") if kind == "NEGOTIATOR" else knob.rpartition(".")[2]
