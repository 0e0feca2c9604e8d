"""Lint for the names of settings and daemons. A name that is close to none is the site's own."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice

from scheduler_core.diagnosis.findings import Finding, Rule, Severity
from scheduler_core.diagnosis.lint.config.settings import (
    FinalSettings,
    at_line,
    items,
    knob_of,
    prefix_of,
)
from scheduler_core.diagnosis.lint.known_attributes import near_miss, within_typos
from scheduler_core.files.condor_config.knobs import TOOLS, daemon_names, find_knob, knob_words
from scheduler_core.files.macros.expand import Expanded, Setting
from scheduler_core.support.caching import bounded_cache

MISSPELT_SETTING = Rule("misspelt-setting", Severity.WARNING, "It is close to one of HTCondor's.")
UNKNOWN_DAEMON = Rule("unknown-daemon", Severity.ERROR, "No daemon has this name.")
_MOST_GUESSES = 1_000
_MOST_DAEMONS = 100
_LONGEST_NAME = 100
_DIGITS = re.compile(r"\d+")


def check_spelling(settings: FinalSettings) -> Iterator[Finding]:
    listed = settings.value("DAEMON_LIST", "MASTER")
    daemons = items(listed.text)[:_MOST_DAEMONS] if listed else []
    if listed:
        yield from _unknown_daemons(settings, listed, daemons)
    unknown = (each for each in settings if not find_knob(knob_of(each.name)))
    slips = (misspelt(settings, each, find_knob) for each in islice(unknown, _MOST_GUESSES))
    yield from filter(None, slips)
    for setting in islice((each for each in settings if prefix_of(each.name)), _MOST_GUESSES):
        yield from _prefix(settings, setting, daemons)


def misspelt(
    settings: FinalSettings, setting: Setting, is_read: Callable[[str], object]
) -> Finding | None:
    """A finding if nothing uses the setting, and one slip parts it from a name that `is_read`."""
    knob = knob_of(setting.name)
    if knob in settings.mentioned or len(setting.name) > _LONGEST_NAME:
        return None
    # What looks like a prefix may be the misspelt start of GROUP_QUOTA_a.b.
    spellings = dict.fromkeys((knob, setting.name.upper()))
    fitting = filter(is_read, chain.from_iterable(map(_respellings, spellings)))
    # A word that the site defines, such as the name of a second schedd, is spelt as meant.
    own = {word for word in knob.split("_")[:-1] if settings.named(word) and not find_knob(word)}
    meant = next((each for each in fitting if own.issubset(each.split("_"))), None)
    # NUMCPUS is a slip, but NumCpus is how sites name their macros.
    if meant is None or ("_" in meant and setting.name.isalpha() and not setting.name.isupper()):
        return None
    problem = f"{setting.name} is no setting that lint knows, and no macro uses it"
    problem += f"; {meant} is probably meant"
    return at_line(setting, MISSPELT_SETTING, problem, f"Write {meant}")


def _respellings(name: str) -> Iterator[str]:
    """The name with one word mended, or with an underscore added, dropped or moved."""
    words = name.split("_")
    for at, word in enumerate(words):
        for other in _words_like(word):
            if _is_slip(word, other, len(words)):
                yield "_".join([*words[:at], other, *words[at + 1 :]])
    for at in range(2, len(name)):
        before, letter, after = name[:at], name[at], name[at + 1 :]
        if letter == "_":
            yield before + after
            yield f"{before[:-1]}_{before[-1]}{after}"
            yield f"{before}{after[:1]}_{after[1:]}"
        elif after or letter.isdigit():
            yield f"{before}_{letter}{after}"


def _is_close(typed: str, meant: str) -> bool:
    """One typo apart, or two if they are long. Another number is never a typo."""
    # Two typos change at most two letters of each, which is quick to test.
    if abs(len(typed) - len(meant)) > 2 or len(set(typed).difference(meant)) > 2:
        return False
    is_close = within_typos(typed, meant, 1) or near_miss(typed, [meant]) is not None
    return is_close and _DIGITS.findall(typed) == _DIGITS.findall(meant)


@bounded_cache(4096)
def _words_like(word: str) -> list[str]:
    return sorted(each for each in knob_words() if _is_close(word, each))


def _is_slip(word: str, meant: str, words_in_name: int) -> bool:
    """Short names lie close together by chance: NUM_GPUS is no slip for NUM_CPUS."""
    if words_in_name == 1:
        is_close = within_typos(word, meant, 1) and near_miss(word, [meant])
        return bool(is_close) and word not in knob_words()
    if word == f"{meant}D":  # The name of a daemon that HTCondor lacks, or no longer has.
        return False
    if word in knob_words():
        return meant in (f"{word}S", f"{word}D", word.removesuffix("S")) and meant != word
    is_changed_letter = len(word) == len(meant) and sorted(word) != sorted(meant)
    return words_in_name > 2 or len(meant) > 3 or (len(meant) == 3 and not is_changed_letter)


def _daemon_like(name: str, daemons: list[str]) -> str | None:
    """SCHEDD_B is no slip, but a usual name for a second daemon."""
    close = (each for each in daemons if _is_close(name, each) and not name.startswith(f"{each}_"))
    return next(close, None)


def _unknown_daemons(
    settings: FinalSettings, listed: Expanded, daemons: list[str]
) -> Iterator[Finding]:
    stock = [each for each in daemon_names() if each not in TOOLS]
    for item in daemons:
        name = item.upper()
        is_defined = name in stock or settings.value(name, "MASTER")
        if is_defined or not name.isidentifier() or settings.config.template_may_define(name):
            continue
        line = settings.line_with(item, listed)
        problem = (
            f"The master will not start, as DAEMON_LIST has {item}, and no program is set for it"
        )
        if meant := _daemon_like(name, stock):
            problem += f"; {meant} is probably meant"
            yield at_line(line, UNKNOWN_DAEMON, problem, f"Write {meant}")
        else:
            advice = f"Remove it, or set {name} to the path of its program"
            yield settings.lacking(at_line(line, UNKNOWN_DAEMON, problem, advice))


def _prefix(settings: FinalSettings, setting: Setting, daemons: list[str]) -> Iterator[Finding]:
    prefix = prefix_of(setting.name).partition(".")[0]
    is_local_name = prefix in settings.mentioned or settings.named(prefix)
    if prefix in daemon_names() or is_local_name or knob_of(setting.name).endswith("_LIMIT"):
        return
    if meant := _daemon_like(prefix, [*daemon_names(), *map(str.upper, daemons)]):
        problem = f"{setting.name} has no effect, as no daemon is called {prefix}"
        problem += f"; {meant} is probably meant"
        yield at_line(setting, MISSPELT_SETTING, problem, f"Write {meant}.{knob_of(setting.name)}")
