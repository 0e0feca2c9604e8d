"""A failing clause in words: what it needs, and what the job and the slots have."""

from collections.abc import Iterator

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.failed_subexpressions import count_in
from scheduler_core.diagnosis.analysis.referenced_attributes import direct, mentions
from scheduler_core.diagnosis.lint.known_attributes import VALUES, attributes_of
from scheduler_core.diagnosis.wording import (
    ROOM,
    abbreviate,
    first_fitting,
    join_names,
    setting,
    spread,
)
from scheduler_core.matching.match import Side

_NOT_WORTH_TELLING = ("mycurrenttime", "currenttime")
_LARGEST_SHOWN = 10**9


def in_words(failure: ClauseFailure, whose: str = "", room: int = ROOM, job: str = "it") -> str:
    """The failure in words, as fully as `room` allows, and at least the attributes at fault."""
    clause = failure.clause
    who = job if clause.side is Side.JOB else clause.policy
    if failure.is_constant and clause.side is Side.SLOT:
        return "START is false for every job"
    whose_own = "its" if job == "it" else f"{job}'s"
    if failure.is_constant:
        value = abbreviate(failure.job.get("Requirements", "undefined"))
        return f"{whose_own} Requirements are set to {value}, which no slot can meet"
    if clause.expr.literal is not None and clause.side is Side.JOB:
        return f"{whose_own} Requirements include {abbreviate(clause.expr)}, which no slot can meet"
    if failure.mentions.is_cyclic and failure.reads_only_clock:
        return f"{who} needs {abbreviate(clause.expr)}, which is never true{_clock_ranges(failure)}"
    need, values, few = _need(failure), facts(failure, whose), facts(failure, whose, most=1)
    home = clause.policy if clause.side is Side.SLOT else f"its {clause.policy}"
    but, unmet = "but", f"{home} cannot be met"
    if len(failure.failures) > 1:
        but, unmet = "but none has it all:", f"the slots fail different parts of {home}"
    if _fails_on_gpus(failure):
        unmet = "no GPU meets its RequireGPUs"
    return first_fitting(
        room,
        f"{who} needs {need}, {but} {values}",
        f"{who} needs {need}, {but} {few}",
        f"{unmet}: {values}",
        f"{unmet}: {few}",
        f"{unmet}, because of {join_names(failure.focus.everything, 6)}",
    )


def _clock_ranges(failure: ClauseFailure) -> str:
    names = failure.mentions.names[Side.SLOT]
    ranges = [f"{names[key]} runs from 0 to {VALUES[key][-1]}" for key in names if key in VALUES]
    return f" ({join_names(ranges)})" if ranges else ""


def _need(failure: ClauseFailure) -> str:
    kinds = [[abbreviate(text, 200) for text in each.texts] for each in failure.failures]
    if len(kinds) == 1:
        need = " or ".join(kinds[0])
    elif set(map(len, kinds)) == {1} and "||" not in failure.mentions.operations:
        need = " and ".join(texts[0] for texts in kinds)
    else:
        return abbreviate(failure.clause.expr, 200)
    return f"a GPU with {need} (RequireGPUs)" if _fails_on_gpus(failure) else need


def _fails_on_gpus(failure: ClauseFailure) -> bool:
    is_nested = bool(failure.failures) and failure.failures[0].is_nested
    return is_nested and "requiregpus" in failure.mentions.names[Side.JOB]


def facts(failure: ClauseFailure, whose: str = "", most: int = 4) -> str:
    """The values that were read, such as "the job has X = 1 and slots have Y of at most 2"."""
    of_job, of_slots = join_names(_job_facts(failure), 4), join_names(_slot_facts(failure, most), 4)
    whose = whose or ("slots have" if failure.slots.bit_count() > 1 else "the slot has")
    parts = [of_job and f"the job has {of_job}", of_slots and f"{whose} {of_slots}"]
    joiner = ", while " if " and " in of_job else " and "
    return joiner.join(filter(None, parts)) or "that is not true"


def _job_facts(failure: ClauseFailure) -> Iterator[str]:
    named = {name.lower() for test in failure.tests for _, name in direct(Expr(test.text))[0]}
    for key, name in failure.focus.names[Side.JOB].items():
        expr, value = failure.job.lookup(key), failure.job_value(name)
        is_plain = expr is None or expr.literal is not None
        is_amount = (key in named or "usage" in key) and type(value) in (int, float, str, tuple)
        if (
            expr is None
            and failure.clause.side is Side.SLOT
            and failure.analysis.is_on_some_slot(key)
        ):
            continue
        if (is_plain or is_amount) and key not in _NOT_WORTH_TELLING:
            yield setting(name, value, failure.analysis.now)


def _slot_facts(failure: ClauseFailure, most: int) -> Iterator[str]:
    counts = [count for test in failure.tests if (count := count_in(test))]
    if found := max((each.value for each in counts if isinstance(each.value, int)), default=0):
        among = next((each.text for each in counts[0].children if each.definition), "")
        yield f"at most {found} such {abbreviate(among)}".rstrip()
        return
    for step in failure.failures[0].tests[0].children if failure.failures else ():
        is_computed = step.children and failure.supplier(step) is Side.SLOT
        if step.definition and is_computed and type(step.value) in (int, float):
            yield setting(step.definition.name, step.value, failure.analysis.now)
    for key, name in failure.focus.names[Side.SLOT].items():
        values, expr = failure.offered(name), failure.slot.lookup(key)
        is_plain = expr is None or expr.literal is not None
        is_jobs = key in attributes_of(Side.JOB) and not failure.analysis.is_on_some_slot(key)
        if values and is_plain and not is_jobs and key not in _NOT_WORTH_TELLING:
            end = _end_that_matters(failure, key) if failure.slots.bit_count() > 1 else ""
            yield spread(name, values, failure.analysis.now, end, most)


def _end_that_matters(failure: ClauseFailure, key: str) -> str:
    """Whether a "high" or a "low" value of a slot's attribute is what the clause wants."""
    if len(failure.failures) > 1 or key.startswith("clock"):
        return ""
    for test in failure.tests:
        if test.operator not in ("<", "<=", ">", ">=") or len(test.children) != 2:
            continue
        for position, operand in enumerate(test.children):
            read = mentions(Expr(operand.text), failure.side_of(operand), failure.job, failure.slot)
            is_first = key in operand.text.lower().replace("/", "-").partition("-")[0]
            is_rising = is_first or not read.operations & {"-", "/", "countmatches"}
            if key in read.names[Side.SLOT] and is_rising:
                return "high" if (test.operator[0] == ">") == (position == 0) else "low"
    return ""


def worked_out(failure: ClauseFailure) -> str:
    """The two numbers that a comparison of sums came to, on one slot."""
    tests = failure.failures[0].tests if failure.failures else ()
    if len(tests) != 1 or not tests[0].operator or len(operands := tests[0].children) != 2:
        return ""
    numbers = [each.value for each in operands if isinstance(each.value, int | float)]
    is_sum = any(each.children and not each.definition for each in operands)
    if len(numbers) != 2 or not is_sum or count_in(tests[0]) or max(numbers) > _LARGEST_SHOWN:
        return ""
    sums = f"{numbers[0]:.10g} {tests[0].operator} {numbers[1]:.10g}"
    return f"on {failure.analysis.first_in(failure.witness).name} it comes to {sums}"
