"""Who loads a schedd, from the time that it counts for each caller."""

import re
import time
from collections import Counter
from contextlib import suppress

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.tools import Denied, Tools
from scheduler_core.model.daemon_ads import NOTABLE_LOAD
from scheduler_core.transport.runner import ToolError

_CALLER = re.compile(r"DIAG_CCS([^@]+@[^_]*)_(.+)")
_STATISTICS = ("DIAG_", "DC", "RecentDC")
_SAMPLE_SECONDS = 2
# What "Recent" means in a daemon's statistics.
_RECENT_SECONDS = 1200
# Authenticating and forking for condor_q take more than its handler does, and are not counted.
_LEAST_SHARE = 0.1


class ScheddLoad:
    """A schedd's counts are totals since its start, so recent load is the difference of two."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._earlier: dict[str, ClassAd] = {}

    def ask(self, listed: ClassAd) -> ClassAd:
        """The schedd's own ad, with who loads it; or else the collector's, with QueryFailed."""
        name = listed.string("Name")
        try:
            ad = self._measured(listed)
        except ToolError as error:
            ad = listed.updated({"QueryFailed": not isinstance(error, Denied)})
        if _load(ad) >= NOTABLE_LOAD and "TopCaller" not in ad:
            with suppress(ToolError):
                ad = ad.updated(_top_submitters(central_manager.submitter_ads(self._tools, name)))
        return ad

    def _measured(self, listed: ClassAd) -> ClassAd:
        def read() -> ClassAd:
            return central_manager.own_schedd_ad(self._tools, listed.string("MyAddress")) or listed

        name, ad = listed.string("Name"), read()
        earlier, added = self._earlier.get(name, ad), {}
        if _load(ad) >= NOTABLE_LOAD and _age(ad):
            is_same_run = earlier.get("DaemonStartTime") == ad.get("DaemonStartTime")
            if not (is_same_run and _SAMPLE_SECONDS <= _age(ad) - _age(earlier) < _RECENT_SECONDS):
                time.sleep(_SAMPLE_SECONDS)
                earlier, ad = ad, read()
            added = _top_caller(earlier, ad)
            if not added and _age(ad) < _RECENT_SECONDS:
                added = _top_caller(ClassAd(), ad)
            added["SampledDutyCycle"] = _duty_cycle(earlier, ad)
        self._earlier[name] = ad
        own = {name: ad[name] for name in ad if not name.startswith(_STATISTICS)}
        return listed.updated({**own, **added})


def _load(ad: ClassAd) -> float:
    return ad.number("RecentDaemonCoreDutyCycle") or 0


def _age(ad: ClassAd) -> float:
    return ad.number("DCPumpCycleSum") or 0


def _seconds_busy(ad: ClassAd) -> float:
    return _age(ad) - (ad.number("DCSelectWaittime") or 0)


def _duty_cycle(earlier: ClassAd, later: ClassAd) -> float:
    seconds = _age(later) - _age(earlier)
    return (_seconds_busy(later) - _seconds_busy(earlier)) / seconds if seconds > 0 else 0


def _callers(ad: ClassAd) -> Counter[tuple[str, str]]:
    """Milliseconds by user and handler. HTCondor 23 counts none."""
    found = filter(None, map(_CALLER.fullmatch, ad))
    return Counter({(it[1], it[2]): round(1000 * (ad.number(it[0]) or 0)) for it in found})


def _top_caller(earlier: ClassAd, later: ClassAd) -> dict[str, str | float]:
    """Nobody, if the schedd had little to do between the two ads, or little of it was calls."""
    spent, by_user = _callers(later) - _callers(earlier), Counter[str]()
    for (user, _), milliseconds in spent.items():
        by_user[user] += milliseconds
    busy = _seconds_busy(later) - _seconds_busy(earlier)
    was_loaded = _duty_cycle(earlier, later) > _load(later) / 4
    for user, milliseconds in by_user.most_common(1):
        # Shadows and other daemons call because of jobs, whose owners say more.
        is_person = not re.fullmatch(r".*@(family|child|parent|matchsession)", user)
        if is_person and was_loaded and milliseconds / 1000 >= _LEAST_SHARE * busy:
            return {
                "TopCaller": user,
                "TopCallerHandler": next(
                    key[1] for key, _ in spent.most_common() if key[0] == user
                ),
                "TopCallerShare": min(1, milliseconds / 1000 / busy),
                "TopCallerPeriod": round(_age(later) - _age(earlier)),
            }
    return {}


def _top_submitters(submitters: list[ClassAd]) -> dict[str, str | int]:
    counted = {
        "TopStarter": ("RecentJobsStarted",),
        "TopQueuer": ("IdleJobs", "RunningJobs", "HeldJobs"),
    }
    tops: dict[str, str | int] = {}
    for title, names in counted.items():
        counts = Counter({ad.string("Name"): sum(map(ad.integer, names)) for ad in submitters})
        for name, count in (+counts).most_common(1):
            tops |= {title: name, f"{title}Jobs": count}
    return tops
