"""Ads as text, in the three forms that HTCondor's tools print."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from scheduler_core.classad.ad import ClassAd
from scheduler_core.classad.formats import json_form, long_form, new_form
from scheduler_core.classad.formats.reading import AdFile, AdFormatError, Reading

__all__ = ["AdFile", "AdFormatError", "Form", "load_ads", "read_ads", "write_ads"]

Form = Literal["long", "new", "json"]

# Comments, and the banners that the tools print above a listing.
_PREAMBLE = re.compile(r"(?:[\s\ufeff]+|(?:#|--|//)[^\n]*)*+")
# A lone `[]` is an empty JSON array, and `{}` an empty new-syntax list: no ads either way.
_JSON = re.compile(r'\[\s*(?:\{|\]\s*\Z|\Z)|\{\s*"')


def read_ads(text: str, origin: str = "<text>") -> AdFile:
    """Read ads in any form. `origin` names the text in warnings and in AdFormatError."""
    if "\0" in text:
        raise AdFormatError(f"{origin}:1: this is not UTF-8 text; if it is UTF-16, save it again")
    preamble = _PREAMBLE.match(text)
    start = preamble.end() if preamble else 0
    if _JSON.match(text, start):
        reading = Reading(json_form.mark_expressions(text), origin)
        json_form.read(reading, start)
    else:
        reading = Reading(text, origin)
        (new_form if text.startswith(("[", "{"), start) else long_form).read(reading, start)
    return reading.result


def load_ads(path: str | os.PathLike[str]) -> AdFile:
    """Read a file of ads. Raises OSError and AdFormatError."""
    return read_ads(Path(path).read_text("utf-8-sig", "surrogateescape"), str(path))


def write_ads(ads: Iterable[ClassAd], form: Form = "long") -> Iterator[str]:
    """The text of `ads`, a piece at a time."""
    if form == "long":
        yield from (long_form.write(ad) + "\n" for ad in ads)
        return
    write, brackets = (json_form.write, "[]") if form == "json" else (new_form.write, "{}")
    lead = ""
    yield brackets[0]
    for ad in ads:
        yield (lead or "\n") + write(ad)
        lead = ",\n"
    yield f"{lead[1:]}{brackets[1]}\n"
