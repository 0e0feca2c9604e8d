"""The model's values as JSON. Readers raise ValueError for anything of the wrong shape."""

from collections.abc import Iterable, Sequence
from dataclasses import MISSING, fields
from enum import StrEnum
from typing import Any, TypeAlias, TypeVar, get_args

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import JobId, JobRef
from scheduler_core.model.actions import CancelDrain, JobAction, MachineAction, Outcome, Result
from scheduler_core.support.caching import bounded_cache
from scheduler_core.wire.frames import Message

MAX_REQUEST_BYTES = 64 * 1024**2
MAX_IDS_PER_REQUEST = 100_000

#: Each attribute's name, with its expression in new syntax.
AdText: TypeAlias = dict[str, str]
Kind = TypeVar("Kind")

_ACTION_NAMES: dict[type[JobAction | MachineAction], str] = {
    kind: kind.name for kind in get_args(JobAction | MachineAction)
} | {CancelDrain: "cancel-drain"}
_ACTIONS = {name: kind for kind, name in _ACTION_NAMES.items()}
_LONGEST_SHARED_TEXT = 2_000
_shared_expr = bounded_cache(8192)(Expr)


class ErrorKind(StrEnum):
    """Why a request was not carried out."""

    BAD_REQUEST = "bad-request"
    REFUSED = "refused"


def expect(value: object, kind: type[Kind]) -> Kind:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def write_ad(ad: ClassAd) -> AdText:
    return {name: expr.text for name, expr in ad.pairs()}


def read_attributes(text: object) -> dict[str, Expr]:
    return {name: _read_expr(expect(value, str)) for name, value in expect(text, dict).items()}


def read_ad(text: object) -> ClassAd:
    return ClassAd(read_attributes(text))


def _read_expr(text: str) -> Expr:
    return _shared_expr(text) if len(text) <= _LONGEST_SHARED_TEXT else Expr(text)


def write_submit(clusters: Iterable[tuple[int, AdText, list[AdText]]]) -> Message:
    return {"clusters": [{"number": n, "common": all_, "jobs": jobs} for n, all_, jobs in clusters]}


def write_refs(refs: Iterable[JobId | JobRef]) -> list[tuple[int, int | None]]:
    return [(ref.cluster, ref.proc) for ref in refs]


def read_refs(pairs: object) -> list[JobRef]:
    return [
        JobRef(_number(cluster), None if proc is None else _number(proc))
        for cluster, proc in _read_pairs(pairs)
    ]


def read_ids(pairs: object) -> list[JobId]:
    return [JobId(_number(cluster), _number(proc)) for cluster, proc in _read_pairs(pairs)]


def _read_pairs(pairs: object) -> list[tuple[object, object]]:
    listed = expect(pairs, list)
    if len(listed) > MAX_IDS_PER_REQUEST:
        raise ValueError(f"a request may name at most {MAX_IDS_PER_REQUEST:,} jobs")
    return [(first, second) for first, second in (expect(pair, list) for pair in listed)]


def _number(value: object) -> int:
    if abs(number := expect(value, int)) >= 2**63:
        raise ValueError("a job's number is out of range")
    return number


def write_action(action: JobAction | MachineAction) -> Message:
    values = {field.name: getattr(action, field.name) for field in fields(action)}
    texts = {name: value.text for name, value in values.items() if isinstance(value, Expr)}
    return {"kind": _ACTION_NAMES[type(action)], **values, **texts}


def read_action(value: object) -> JobAction | MachineAction:
    message = expect(value, dict)
    kind = _ACTIONS.get(expect(message.get("kind"), str))
    if kind is None:
        raise ValueError("the action is not known")
    given = (each for each in fields(kind) if each.name in message or each.default is MISSING)
    return kind(**{each.name: _read_field(message.get(each.name), each.type) for each in given})


def _read_field(value: object, kind: Any) -> Any:
    return Expr(expect(value, str)) if kind is Expr else expect(value, kind)


def write_results(results: Iterable[Result]) -> list[tuple[JobId | str, str, str]]:
    return [(result.subject, result.outcome, result.message) for result in results]


def read_results(rows: Iterable[Sequence[Any]]) -> list[Result]:
    return [
        Result(subject if isinstance(subject, str) else JobId(*subject), Outcome(outcome), message)
        for subject, outcome, message in rows
    ]
