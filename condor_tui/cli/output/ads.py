"""Printing ads in place of a table: --long, --json, --attributes and --autoformat."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence

from condor_tui.cli.output.streams import print_note, write
from condor_tui.common.safe_text import escape_controls
from scheduler_core.classad import ClassAd, Context, write_ads
from scheduler_core.model import Job, Slot
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.model.units import pluralize
from scheduler_core.pools import BadRequest


def print_ads(ads: Iterable[ClassAd], *, as_json: bool) -> None:
    pieces = write_ads(ads, "json" if as_json else "long")
    if not as_json and sys.stdout.isatty():
        pieces = (escape_controls(piece, keep_lines=True) for piece in pieces)
    write(pieces)


def _what_was_recorded(ads: Sequence[ClassAd]) -> str:
    note = "These are the attributes that were recorded, without secrets such as the environment."
    if partial := sum(ad.fetched is not None for ad in ads):
        note += f" Of {pluralize(partial, 'ad')}, only some attributes were recorded."
    return note


class AdOutput:
    """The options that print ads, checked before the pool is read so as to fail early."""

    def __init__(self, args: Namespace, *, is_recorded: bool) -> None:
        if args.autoformat and (args.json or args.long):
            raise BadRequest("-af goes with neither --json nor --long; use --attributes with those")
        self._as_json, self._is_recorded = args.json, is_recorded
        self._format = None
        if args.autoformat:
            from condor_tui.cli.output.autoformat import AutoFormat

            self._format = AutoFormat(args.autoformat)
        self._names = re.findall(r"[^,\s]+", args.attributes or "")
        if args.attributes is not None and not self._names:
            raise BadRequest("--attributes is empty")
        #: The names or expressions to print. With none, ads are printed whole.
        self.reads = self._format.texts if self._format else self._names
        self.is_asked_for = bool(args.json or args.long or self._format or self._names)

    @property
    def needs_whole_jobs(self) -> bool:
        """Whether the output needs more than LISTING_ATTRIBUTES, which cost the schedd less."""
        is_listed = {text.lower() for text in self.reads} <= set(map(str.lower, LISTING_ATTRIBUTES))
        return self.is_asked_for and not (self.reads and is_listed)

    def print(self, rows: Sequence[Job | Slot], now: float) -> None:
        if self._format:
            lines = self._format.lines(rows, Context(now=now), is_for_terminal=sys.stdout.isatty())
            write(list(lines))
        else:
            print_ads([self._cut(row.ad) for row in rows], as_json=self._as_json)
            if self._is_recorded and not self._names:
                print_note(_what_was_recorded([row.ad for row in rows]))

    def _cut(self, ad: ClassAd) -> ClassAd:
        if not self._names:
            return ad.projected(None) if self._is_recorded else ad
        return ClassAd({ad.spelling(name): ad[name] for name in self._names if name in ad})
