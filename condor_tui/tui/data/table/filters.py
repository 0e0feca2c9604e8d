"""What was typed after `/`: words to look for, or a ClassAd constraint."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from condor_tui.common.parse_input import parse_typed
from scheduler_core.classad import ClassAdSyntaxError, Expr
from scheduler_core.model import JobId
from scheduler_core.support.cancel import checkpoint

Item = TypeVar("Item")
_OPERATOR = re.compile(r"^=|[=!?]=|[<>]|&&|\|\||^!|\w\(")


@dataclass(frozen=True)
class Filter:
    #: The words that a row must all have, in lower case.
    words: tuple[str, ...] = ()
    constraint: Expr | None = None
    #: The ids of the jobs that meet the constraint, where the pool has evaluated it.
    job_ids: Collection[JobId] | None = None

    def __bool__(self) -> bool:
        return bool(self.words) or self.constraint is not None

    def admits(self, job_id: object) -> bool:
        return self.job_ids is None or job_id in self.job_ids

    def keep(self, items: Sequence[Item], text_of: Callable[[Item], str]) -> Sequence[Item]:
        """The items that have all the words. `text_of` must give lower case."""
        for word in self.words:
            checkpoint()
            items = [item for item in items if word in text_of(item)]
        return items


def machine_word(name: str) -> str:
    """The word that finds a machine's jobs. The brackets keep node1 from finding node10."""
    return f"on[{name}]"


def is_constraint(text: str) -> bool:
    """Text with an operator is a constraint; `=` in front forces that, and quotes prevent it."""
    return _OPERATOR.search(text.strip()) is not None and _phrase(text) is None


def _phrase(text: str) -> str | None:
    match = re.fullmatch(r'\s*"([^"]*)"?\s*', text)
    return match[1] if match else None


def words_of(text: str) -> Filter:
    phrase = _phrase(text)
    return Filter(tuple(filter(None, text.lower().split() if phrase is None else [phrase.lower()])))


def read_filter(text: str) -> Filter:
    """The filter for a text that `is_constraint`."""
    return Filter(constraint=read_expression(text.strip().removeprefix("=")))


def read_expression(text: str) -> Expr:
    """Parse typed text. Raises ValueError, with a message that fits on one line."""
    try:
        return parse_typed(text.strip())
    except ClassAdSyntaxError as error:
        raise ValueError(f"column {error.position + 1}: {error.problem}") from None


def read_assignment(text: str) -> tuple[str, Expr]:
    name, value = split_assignment(text)
    return name, read_expression(value)


def split_assignment(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"\s*\+?([\w.]+)\s*=(?![=?]|!=)(.*)", text, re.DOTALL)
    if match is None:
        raise ValueError("write NAME = EXPRESSION")
    return match[1], match[2].strip()
