"""Which schedds a source covers. None is ever dropped, so job ids keep their schedd prefix."""

from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.central_manager import schedd_ads
from scheduler_core.condor_cli.config_val import local_schedd_name
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Feed
from scheduler_core.pools.condor.cache.feed_reader import Deadline, FeedReader

COLLECTOR = "collector"

_REST_SECONDS = 15


def names_meant(typed: str, names: Iterable[str]) -> list[str]:
    """The name itself, in any letter case, or else those that it begins, up to a dot."""
    known = {name.lower(): name for name in names}
    if typed.lower() in known:
        return [known[typed.lower()]]
    return [name for key, name in known.items() if key.startswith(typed.lower() + ".")]


class ScheddList:
    def __init__(self, tools: Tools, wanted: str | None) -> None:
        self._tools, self._wanted = tools, wanted
        self._has_read_config = False
        self._listed: list[str] = []
        #: Done once it is known whether ids need a schedd, as far as that can be known.
        self._settling: Future[None] = Future()
        self._schedds: dict[str, Schedd] = {}
        self.reader = FeedReader(self._read, _REST_SECONDS)
        self.ads: tuple[ClassAd, ...] = ()
        self.other_ads: tuple[ClassAd, ...] = ()

    def settle(self, deadline: Deadline, *, fresh: bool = False) -> None:
        """Wait until the schedds are known, as far as they can be."""
        readings = self.reader.poll(fresh=fresh)
        for reading in readings:
            reading.add_done_callback(self._mark_settled)
        deadline.wait_for([self._settling])
        if fresh or not self._schedds:
            deadline.wait_for(readings)

    def _mark_settled(self, _reading: Future[None] | None = None) -> None:
        with suppress(InvalidStateError):
            self._settling.set_result(None)

    @property
    def schedds(self) -> dict[str, Schedd]:
        """The schedds, by the `JobId.schedd` of their jobs."""
        known = self._schedds if self._settling.done() else {}
        return {name if len(known) > 1 else "": known[name] for name in sorted(known)}

    @property
    def gaps(self) -> list[Feed]:
        """Why there may be jobs that no known schedd gives."""
        problem = self.reader.problem
        if not self.schedds:
            name = self._wanted or "schedd"
            return [Feed(name=name, read_at=None, problem=self._why_none(problem), schedd="")]
        if problem and not self._wanted:
            return [Feed(name=COLLECTOR, read_at=self.reader.read_at, problem=problem)]
        return []

    def _why_none(self, problem: str) -> str:
        if problem and self._has_read_config:
            return f"the collector must say where it is, but {problem}"
        if problem or not self._settling.done():
            return problem
        listed = f" of that name, only {', '.join(self._listed)}" if self._listed else ""
        return f"the collector lists no schedd{listed}"

    def _read(self, _fresh: bool) -> None:
        if not self._has_read_config:
            self._add_local()
        ads = {ad.string("Name"): ad for ad in schedd_ads(self._tools)}
        self._listed = sorted(ads)
        covered = self._covered(ads)
        schedds = dict(self._schedds)
        for name in covered:
            address = ads[name].string("MyAddress")
            schedd = schedds.setdefault(name, Schedd(self._tools, name, address))
            if schedd.address is not None:
                schedd.address = address
        self._schedds = schedds
        self.ads = tuple(ads[name] for name in covered)
        self.other_ads = tuple(ad for name, ad in ads.items() if name not in covered)

    def _covered(self, names: Iterable[str]) -> list[str]:
        if self._wanted is None:
            return sorted(names)
        if self._schedds:
            return [name for name in names if name in self._schedds]
        meant = names_meant(self._wanted, names)
        return meant if len(meant) == 1 else []

    def _add_local(self) -> None:
        name = None if self._tools.pool else local_schedd_name(self._tools.runner)
        self._has_read_config = True
        if name and self._covered([name]):
            self._schedds = {name: Schedd(self._tools, name, None)}
            if self._wanted:
                self._mark_settled()
