"""A pool as rows of text, and the changes from one reading's rows to the next."""

import gzip
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice, takewhile
from typing import Any

from scheduler_core.classad.secrets import without_inline_secrets
from scheduler_core.model import JobId
from scheduler_core.pools.file_copy import FileCopy
from scheduler_core.recording.format.packing import SEPARATOR
from scheduler_core.support.cancel import checkpoint, yielding

#: By the part of a snapshot, and then by key.
Rows = dict[str, dict[str, str]]
#: A new row; or a row's cells, with 0 for each that is as it was; or None for a row that is gone.
Change = str | list[str | int] | None
Changes = dict[str, dict[str, Change]]
#: This part's rows list the keys of other parts, since a diagnosis names the first slot it finds.
ORDER = "order"
#: This part has copies of jobs' files, in pieces, so that a log that grows changes only the last.
FILES = "files"

_ROWS_PER_LINE, _PIECE_LENGTH = 500, 4096


def job_key(job: JobId) -> str:
    """Keys sort as a queue is listed."""
    return f"{job.schedd} {job.cluster:10} {job.proc:7}"


def job_id(key: str) -> JobId:
    *schedd, cluster, proc = key.rsplit(None, 2)
    return JobId(int(cluster), int(proc), *schedd)


def file_keys(job: JobId) -> Iterator[str]:
    """Endless. A job has the first few."""
    return (f"{job_key(job)} {place}" for place in count())


def file_rows(job: JobId, copies: Mapping[str, FileCopy]) -> dict[str, str]:
    safe = {path: FileCopy(without_inline_secrets(c.text), *c[1:]) for path, c in copies.items()}
    text = json.dumps(safe) if safe else ""
    pieces = (text[at : at + _PIECE_LENGTH] for at in range(0, len(text), _PIECE_LENGTH))
    return dict(zip(file_keys(job), pieces, strict=False))


def copies_in(rows: Mapping[str, str], job: JobId) -> dict[str, FileCopy]:
    text = "".join(map(rows.__getitem__, takewhile(rows.__contains__, file_keys(job))))
    return {path: FileCopy(*each) for path, each in json.loads(text or "{}").items()}


def change_between(old: str | None, new: str | None) -> Change:
    if old is None or new is None:
        return new
    before, after = old.split(SEPARATOR), new.split(SEPARATOR)
    if len(before) != len(after) or before[0] != after[0]:
        return new
    return [0 if was == now else now for was, now in zip(before, after, strict=True)]


def changed(old: str | None, change: Change) -> str | None:
    if not isinstance(change, list):
        return change
    cells = zip((old or "").split(SEPARATOR), change, strict=True)
    return SEPARATOR.join([now if isinstance(now, str) else was for was, now in cells])


def apply(rows: Rows, changes: Iterable[tuple[str, Mapping[str, Change]]]) -> Changes:
    """Change the rows, and give the changes that undo that."""
    undo: Changes = {}
    for part, some in changes:
        held, before = rows.setdefault(part, {}), undo.setdefault(part, {})
        for key, change in yielding(some.items(), 200):
            before[key] = old = held.get(key)
            if (new := changed(old, change)) is None:
                held.pop(key, None)
            else:
                held[key] = new
    return undo


def compressed(lines: Iterable[object]) -> bytes:
    """Gzipped JSON lines, so that neither side needs the whole text in memory."""
    stored = io.BytesIO()
    with gzip.open(stored, "wb", compresslevel=6) as file:
        for line in lines:
            checkpoint(may_cancel=False)
            file.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
    return stored.getvalue()


def lines_in(stored: bytes, naming: str = "") -> Iterator[Any]:
    """With `naming`, only the lines that have this string."""
    sought = json.dumps(naming).encode() if naming else b""
    with gzip.open(io.BytesIO(stored)) as file:
        yield from (json.loads(line) for line in yielding(file, 1) if sought in line)


def in_lines(parts: Mapping[str, Mapping[str, Change]]) -> Iterator[tuple[str, dict[str, Change]]]:
    for part, rows in parts.items():
        rest = iter(rows.items())
        while some := dict(islice(rest, _ROWS_PER_LINE)):
            yield part, some
