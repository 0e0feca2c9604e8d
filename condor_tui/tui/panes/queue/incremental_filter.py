"""Filtering the queue as a word is typed: each keystroke searches only what the last one left."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from condor_tui.tui.data.job_rows import JobRow
from scheduler_core.model import JobId
from scheduler_core.support.cancel import cancellable

#: Lists of jobs that are filtered separately, such as one for each batch.
Parts: TypeAlias = Sequence[Sequence[JobRow]]
_STEP = 1000
_MOST_REMEMBERED = 20


class _FilterStep(NamedTuple):
    words: Collection[str]
    parts: Parts

    def covers(self, words: Collection[str]) -> bool:
        """Whether this step kept every job that has `words`."""
        return all(any(ours in word for word in words) for ours in self.words)


class IncrementalFilter:
    def __init__(self) -> None:
        #: The steps so far: all the jobs, then ever fewer of them.
        self._steps = [_FilterStep((), ())]

    def kept(self, parts: Parts, words: Collection[str], ids: Collection[JobId] | None) -> Parts:
        """The jobs that have all the words and, if `ids` are given, are among those."""
        steps = self._steps if self._steps[0].parts is parts else [_FilterStep((), parts)]
        steps = [step for step in steps[:_MOST_REMEMBERED] if step.covers(words)]
        parts = steps[-1].parts
        new_words = [word for word in words if word not in steps[-1].words]
        for word in new_words:
            parts = [
                [row for row in _paced(part) if word in (row.text or row.read_text())]
                for part in cancellable(parts, 10)
            ]
        self._steps = [*steps, _FilterStep(words, parts)] if new_words else steps
        if ids is None:
            return parts
        return [[row for row in _paced(part) if row.id in ids] for part in cancellable(parts, 10)]


def _paced(rows: Sequence[JobRow]) -> Iterable[JobRow]:
    return rows if len(rows) <= _STEP else cancellable(rows, _STEP)
