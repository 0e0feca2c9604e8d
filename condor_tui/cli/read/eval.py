"""The `eval` command."""

import json
import math
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import progress, streams
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.common.times import parse_time
from scheduler_core import classad
from scheduler_core.classad import AdFile, BudgetExceeded, ClassAd, Context, Value
from scheduler_core.model.needs import SLOT_KINDS
from scheduler_core.operations.lookup import job_ref, one_job, one_slot
from scheduler_core.pools import BadRequest
from scheduler_core.pools.widening import whole_slots

if TYPE_CHECKING:
    from scheduler_core.diagnosis.analysis.debug_tree import DebugStep

_LABEL_WIDTH = 56
_LONGEST_REQUEST = 20_000_000


def evaluate_command(run: Invocation) -> ExitStatus:
    args = run.args
    if args.batch == (args.expr is not None):
        raise BadRequest("give one expression, or --batch to read many from stdin")
    at = None if args.at is None else parse_time(args.at, time.time())
    if at is None and args.as_of is not None:
        at = run.now
    if args.batch:
        return _batch(Context(now=time.time() if at is None else at))
    expr = classad.parse(args.expr)
    my, target, is_my_a_slot, now = _ads(run)
    context = Context(now=now if at is None else at)
    try:
        traced = classad.trace(expr, my, target, context)
        proof = None
        if args.trace:  # The matcher is slow to import, and only a trace needs it.
            from scheduler_core.diagnosis.analysis.debug_tree import debug_tree
            from scheduler_core.matching.match import Side

            job, slot, side = (target, my, Side.SLOT) if is_my_a_slot else (my, target, Side.JOB)
            proof = debug_tree(expr, job, slot, side, context)
    except BudgetExceeded:
        if args.json:
            streams.print_json({"type": "budget-exceeded"})
        raise
    for line in traced.debug_log():
        streams.print_note(f"Classad debug: {line}")
    if args.json:
        trace = {"trace": _encoded_step(proof)} if proof else {}
        streams.print_json(_encoded(traced.value) | trace)
    elif proof:
        _print_proof(proof)
    else:
        streams.print_line(classad.to_text(traced.value))
    return ExitStatus.DONE


def _ads(run: Invocation) -> tuple[ClassAd | None, ClassAd | None, bool, float]:
    """MY, TARGET, whether MY is a slot, and the time. --job, then --slot, fill the gaps."""
    args = run.args
    places = [None if path is None else _file_ad(path) for path in (args.my, args.target)]
    if sum(given is not None for given in (args.my, args.target, args.job, args.slot)) > 2:
        raise BadRequest("give at most two of --my, --target, --job and --slot")
    now = time.time()
    is_my_a_slot = bool(places[0] and places[0].string("MyType") == "Machine")
    if args.job is not None:
        ref = job_ref(args.job)
        listing = run.pool.jobs([ref])
        places[places.index(None)] = one_job(ref, listing).ad
        now = listing.time
    if args.slot is not None:
        snapshot = run.pool.slots_for(SLOT_KINDS)
        is_my_a_slot |= places[0] is None
        whole = whole_slots(run.pool, [one_slot(args.slot, snapshot)])
        places[places.index(None)] = one_slot(args.slot, replace(snapshot, slots=tuple(whole))).ad
        now = snapshot.now
    return places[0], places[1], is_my_a_slot, now


def _file_ad(path: Path) -> ClassAd:
    file = classad.load_ads(path)
    if len(file.ads) > 1:
        streams.print_note(f"warning: {path} holds {len(file.ads):,} ads; the first is used")
    if not file.ads:
        streams.print_note(f"warning: {path} holds no ad")
    return _first_ad(file)


def _first_ad(file: AdFile) -> ClassAd:
    streams.print_warnings(file.warnings)
    return file.ads[0] if file.ads else ClassAd()


def _encoded(value: Value) -> dict[str, object]:
    answer: dict[str, object] = {"type": classad.type_name(value)}
    if isinstance(value, tuple):
        answer["value"] = [_encoded(item) for item in value]
    elif isinstance(value, float) and not math.isfinite(value):
        answer["value"] = "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
    elif isinstance(value, int | float | str):
        answer["value"] = value
    return answer


def _encoded_step(step: "DebugStep") -> dict[str, object]:
    return {
        "expr": step.expr.text,
        **_encoded(step.value),
        "note": step.note,
        "span": step.span,
        "reached": step.is_reached,
        "decides": step.decides,
        "children": [_encoded_step(child) for child in step.children],
    }


def _print_proof(root: "DebugStep") -> None:
    from scheduler_core.diagnosis.analysis.debug_tree import value_text

    lines = [("  " * depth + step.label, step) for depth, step in root.walk()]
    width = min(_LABEL_WIDTH, max(len(label) for label, _ in lines))
    for label, step in lines:
        remarks = ["<- decides" * step.decides, "(not reached)" * (not step.is_reached), step.note]
        remark = "  ".join(filter(None, remarks))
        streams.print_line(f"{label:<{width}}  {value_text(step.value):<9}  {remark}".rstrip())


def _batch(context: Context) -> ExitStatus:
    progress.hide_status()  # somebody may be typing the requests
    status = ExitStatus.DONE
    lines = iter(partial(sys.stdin.buffer.readline, _LONGEST_REQUEST + 1), b"")
    for number, line in enumerate(lines, start=1):
        if len(line) > _LONGEST_REQUEST:
            raise BadRequest(f"stdin:{number}: it is over the limit of {_LONGEST_REQUEST:,} bytes")
        if b"\0" in line:
            raise BadRequest(f"stdin:{number}: it is binary or UTF-16; send UTF-8 text")
        if not line.strip():
            continue
        try:
            request = json.loads(line.decode("utf-8-sig", "surrogateescape"))
            answer = _answer(request, f"stdin:{number}", context)
        except (ValueError, RecursionError) as error:
            streams.print_note(f"condor-tui: stdin:{number}: {error}")
            answer, status = {"type": "bad-input"}, ExitStatus.BAD_INPUT
        print(json.dumps(answer), flush=True)
    return status


def _answer(request: object, origin: str, context: Context) -> dict[str, object]:
    if not isinstance(request, dict) or not isinstance(request.get("expr"), str):
        raise ValueError('expected an object with an "expr" string')
    ads = [request.get("my"), request.get("target")]
    if not all(isinstance(ad, str | None) for ad in ads):
        raise ValueError('"my" and "target" must be strings, each holding an ad')
    try:
        my, target = (None if ad is None else _first_ad(classad.read_ads(ad, origin)) for ad in ads)
        return _encoded(classad.evaluate(request["expr"], my, target, context))
    except (classad.ClassAdSyntaxError, classad.AdFormatError):
        return {"type": "parse-error"}
    except BudgetExceeded:
        return {"type": "budget-exceeded"}
