"""Remembering replies, so that a request that is repeated after a lost reply does nothing twice."""

import json

from scheduler_core.model import Outcome, Result
from scheduler_core.scheduler.events import ActOnJobs, Request, Submit
from scheduler_core.scheduler.state.saved_form import RECEIPT, encode
from scheduler_core.scheduler.state.state import State
from scheduler_core.scheduler.step import RecordKey, Refusal, Reply, Submitted

MAX_RECEIPTS = 10_000
_DONE = (Outcome.DONE, "")


def earlier_reply(state: State, request: Request) -> Reply:
    """The saved reply to this request, or None if the request is new."""
    saved = state.receipts.get(_key(request)) if request.request_id else None
    if saved is None:
        return None
    receipt = json.loads(saved)
    if isinstance(request, Submit) != ("clusters" in receipt):
        return Refusal("this request's id was used for another request")
    if isinstance(request, Submit):
        return Submitted(tuple((number, count) for number, count in receipt["clusters"]))
    subjects = request.ids if isinstance(request, ActOnJobs) else request.names
    exceptions = {index: (Outcome(word), text) for index, word, text in receipt["exceptions"]}
    return [Result(subjects[i], *exceptions.get(i, _DONE)) for i in range(len(subjects))]


def keep_reply(state: State, request: Request, reply: Reply) -> None:
    receipt: dict[str, object]
    if isinstance(reply, Submitted):
        receipt = {"clusters": reply.clusters}
    elif isinstance(reply, list) and any(result.outcome is Outcome.DONE for result in reply):
        failures = ((i, r) for i, r in enumerate(reply) if r.outcome is not Outcome.DONE)
        receipt = {"exceptions": [(i, r.outcome, r.message) for i, r in failures]}
    else:
        return
    if request.request_id:
        key = _key(request)
        saved = encode({**receipt, "at": state.now.wall})
        state.receipts[key] = state.out.changes[RecordKey(RECEIPT, key)] = saved
    if len(state.receipts) > MAX_RECEIPTS:
        oldest = next(iter(state.receipts))
        del state.receipts[oldest]
        state.out.changes[RecordKey(RECEIPT, oldest)] = None


def _key(request: Request) -> str:
    return f"{request.caller.uid}:{request.request_id[:200]!a}"
