"""Reading the knobs that a diagnosis needs from the daemons. Not learning one is no failure."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.central_manager import negotiator_ads
from scheduler_core.condor_cli.config_val import knob_names, knob_values
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Slot
from scheduler_core.negotiator.settings import FAMILIES, STOCK
from scheduler_core.pools.condor.cache.feed_reader import FeedReader, Parts
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import ToolError

#: A kind of daemon, a schedd's name, and the words that point condor_config_val at the daemon.
_Daemon = tuple[str, str, tuple[str, ...]]

_REST_SECONDS = 300
_STARTDS_ASKED = 4
_RECONFIG_TIMES = ("daemonstarttime", "daemonlastreconfigtime")

# The knobs that belong to each kind of daemon. A schedd's shadows and a startd's starters read
# the same files as it does.
_KNOBS = {
    "SCHEDD": (
        r"SYSTEM_PERIODIC_\w+", r"MAX_JOBS_(RUNNING|SUBMITTED|PER_OWNER|PER_SUBMISSION)",
        "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER", "START_(LOCAL|SCHEDULER)_UNIVERSE",
        "SCHEDD_INTERVAL", "PERIODIC_EXPR_INTERVAL", "SHADOW_QUEUE_UPDATE_INTERVAL",
        "JOB_DEFAULT_LEASE_DURATION", "SYSTEM_MAX_RELEASES", "TCP_KEEPALIVE_INTERVAL",
        r"JOB_TRANSFORM_\w+", "FLOCK_(TO|BY_DEFAULT)", "START_VANILLA_UNIVERSE",
    ),
    "STARTD": ("IS_OWNER", "UPDATE_INTERVAL", "STARTER_UPDATE_INTERVAL", "CLAIM_WORKLIFE"),
    "NEGOTIATOR": ("NEGOTIATOR_((MIN_|UPDATE_)?INTERVAL|CYCLE_DELAY)", *STOCK, *FAMILIES),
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
        self._stamps: dict[tuple[str | None, ...], tuple[str | None, ...]] = {}
        self.reader = FeedReader(self._read, _REST_SECONDS)

    def poll(self, *, fresh: bool) -> list[Future[None]]:
        """Knobs seldom change, so they are read `fresh` only until each kind of daemon answers."""
        return self.reader.poll(fresh=fresh and len(self._settings_by_kind) < len(_KNOBS))

    def poll_if_reconfigured(self, daemons: Iterable[ClassAd]) -> list[Future[None]]:
        """An admin who has just changed a quota must not be answered by the old one."""
        stamps = {ad.texts(("mytype", "name")): ad.texts(_RECONFIG_TIMES) for ad in daemons}
        has_changed = any(self._stamps.get(each, new) != new for each, new in stamps.items())
        self._stamps |= stamps
        return self.reader.poll(fresh=True) if has_changed else []

    def _read(self, _fresh: bool) -> Parts:
        daemons = self._daemons()
        answers = list(zip(daemons, at_once(self._ask, daemons), strict=True))
        for kind in _KNOBS:
            if given := [
                (daemon[1], knobs) for daemon, knobs in answers if daemon[0] == kind and knobs
            ]:
                # Where daemons of one kind disagree, no one value is the pool's.
                agreed = dict(set(given[0][1].items()).intersection(*(k.items() for _, k in given)))
                self._settings_by_kind[kind] = agreed | {
                    f"{knob}@{name.upper()}": value
                    for name, knobs in given
                    for knob, value in knobs.items()
                    if name and knob not in agreed
                }
        merged = [pair for knobs in self._settings_by_kind.values() for pair in knobs.items()]
        return {"settings": dict(sorted(merged))}

    def _daemons(self) -> list[_Daemon]:
        # IS_OWNER matters most where a slot is in that state; and a silent startd will not answer.
        slots = sorted(
            (slot for slot in self._slots() if slot.ad.has_fetched("myaddress")),
            key=lambda slot: (slot.state != "Owner", -slot.ad.integer("LastHeardFrom")),
        )
        startds = list(dict.fromkeys(slot.ad.string("MyAddress") for slot in slots))
        return [
            ("NEGOTIATOR", "", ("-negotiator",)),
            *(("STARTD", "", ("-address", each)) for each in startds[:_STARTDS_ASKED] if each),
            *(
                ("SCHEDD", each.name, ("-address", each.address) if each.address else ("-schedd",))
                for each in self._schedds()
            ),
        ]

    def _ask(self, daemon: _Daemon) -> Mapping[str, str]:
        kind, _, where = daemon
        pattern = "|".join(_KNOBS[kind])
        with suppress(ToolError):
            listed = knob_names(self._tools, where, pattern)
            plain = {_unprefixed(name.upper(), kind) for name in listed}
            if names := sorted(name for name in plain if re.fullmatch(pattern, name)):
                # The daemon says "not defined" of an empty knob, which here differs from stock.
                return dict.fromkeys(STOCK.keys() & names, "") | knob_values(
                    self._tools, where, names
                )
        with suppress(ToolError):
            if kind == "NEGOTIATOR" and kind not in self._settings_by_kind:
                return self._of_stopped_negotiator(pattern)
        return {}

    def _of_stopped_negotiator(self, pattern: str) -> Mapping[str, str]:
        """What its files say: on the central manager itself, or else by way of the collector."""

        def daemon_list(where: Sequence[str]) -> str:
            return knob_values(self._tools, where, ["DAEMON_LIST"]).get("DAEMON_LIST", "").upper()

        local = "" if self._tools.pool else daemon_list(())
        is_here = "COLLECTOR" in local
        where, own = () if is_here else ("-collector",), "NEGOTIATOR."
        daemons = local if is_here else daemon_list(where)
        if "NEGOTIATOR" not in daemons and negotiator_ads(self._tools):
            return {}
        listed = map(str.upper, knob_names(self._tools, where, pattern))
        names = [name for name in listed if re.fullmatch(pattern, name.removeprefix(own))]
        values = knob_values(self._tools, where, sorted(names, key=lambda n: n.startswith(own)))
        return {name.removeprefix(own): value for name, value in values.items()}


def _unprefixed(knob: str, kind: str) -> str:
    """A dot may follow a daemon's name, but is also part of the names of groups and limits."""
    return knob.removeprefix("NEGOTIATOR.") if kind == "NEGOTIATOR" else knob.rpartition(".")[2]
