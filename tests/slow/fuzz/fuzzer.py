"""Damages good input, and watches a reader for tracebacks and hangs."""

import random
import re
import signal
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from typing import NamedTuple

SPLINTERS = (
    *"\"'\\\n\r\t ,:;=#@.()[]{}-+*/?!%$~<>&\0\x1b\x1f²İß\u2028\ufeff\udcff",
    "\r\n", "\\\n", "\\0", "\\ud800", "/*", "//", "x" * 300,
)  # fmt: skip
NUMBERS = ("0", "-1", "0.5", "1e999", "nan", "inf", "٣", str(2**31), str(2**63), "9" * 5000)
VALUES = (
    *NUMBERS, '""', '" "', '"~nobody-at-all/x"', '"a\\u0000"', "true", "undefined", "error", "[]",
    "{}", "[[]]", "[{}]", "[1]", "{a = 1}", "[a = 1]", '{"a", 1}', "1979-05-27", "07:32:00",
    'real("nan")', "null",
)  # fmt: skip
_PLACES = {NUMBERS: re.compile(r"\d+"), VALUES: re.compile(r'(?<== ).+|(?<=": )[^,}\n]+')}
#: Of CPU, so that a busy machine fails nothing.
HANG_SECONDS = 20


class Target(NamedTuple):
    #: Takes the text and an empty folder.
    read: Callable
    #: The errors that it may raise.
    refusals: tuple[type[BaseException], ...]
    samples: Callable[[], Sequence[str]]
    #: Pieces of its own language.
    words: tuple[str, ...] = ()
    #: How many inputs the test suite tries.
    rounds: int = 300


class Hang(BaseException):
    """No reader's `except` may swallow it."""


def damaged_inputs(target, seed):
    rng, samples = random.Random(seed), target.samples()
    while True:
        text = rng.choice(samples)
        for _ in range(rng.choice((1, 1, 2, 4))):
            text = _damaged(text, rng, samples, target.words)
        yield text


def _damaged(text, rng, samples, words):
    start = rng.randint(0, len(text))
    end, kind = start + rng.randrange(3), rng.randrange(12)
    new = rng.choice(rng.choice([SPLINTERS, words or SPLINTERS]))
    if kind == 0:
        end, new = len(text), ""
    elif kind == 1:
        end = start + rng.randrange(40)
        new = rng.choice(["", text[start:end] * 2, text[start:end].swapcase()])
    elif kind == 2:
        other = rng.choice(samples)
        new = other[rng.randint(0, len(other)) :][:200]
    elif kind == 3:
        new *= rng.choice([2, 150, 1100, 30_000]) // len(new) + 1
    elif kind < 9:
        choices = NUMBERS if kind < 6 else VALUES
        if found := list(_PLACES[choices].finditer(text)):
            (start, end), new = rng.choice(found).span(), rng.choice(choices)
    return text[:start] + new + text[end:]


def is_accepted(target, text, folder, seconds=HANG_SECONDS):
    """False if the reader refuses the text. Anything that this raises is a fault."""
    with _cpu_limit(seconds):
        try:
            target.read(text, folder)
        except target.refusals:
            return False
    return True


@contextmanager
def _cpu_limit(seconds):
    def stop(*_):
        raise Hang(f"over {seconds} s of CPU")

    earlier = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
