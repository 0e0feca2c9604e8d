"""Ads in brackets, which stand alone or in lists: the frame of the new form and of JSON."""

import re
from collections.abc import Callable

from scheduler_core.classad.formats.base_reader import AdReader, skip


class Unfinished(Exception):
    """An ad is broken at `position`, unless the rest of it is beyond the window."""

    def __init__(self, position: int, problem: str) -> None:
        self.position = position
        self.problem = problem


def read_bracketed(
    reading: AdReader,
    position: int,
    marks: str,
    gap: re.Pattern[str],
    read_ad: Callable[[AdReader, int], int],
) -> None:
    """Ads that stand alone or in lists. `marks` open a list, close it, and open an ad."""
    source, in_list = reading.source, False
    while True:
        try:
            start = skip(gap, source.text, position)
            mark = source.text[start : start + 1]
            if mark == marks[2]:
                position = reading.add_familiar(start)
                if position == start:
                    position = read_ad(reading, start)
            elif mark == marks[in_list]:
                position, in_list = start + 1, not in_list
            elif mark:
                found = source.excerpt(start)
                raise source.error(start, f"expected {marks[2]} to begin an ad, but found {found}")
            elif source.slide(position):
                position = 0
            elif in_list:
                problem = f"the text ends before the closing {marks[1]}; is it cut short?"
                raise source.error(start - 1, problem)
            else:
                return
        except Unfinished as fault:
            if not source.slide(position):
                raise source.error(fault.position, fault.problem) from None
            position = 0
