"""A failing clause in words: what it needs, and what the job and the slots have."""

import re
from collections.abc import Iterator

from scheduler_core.classad import UNDEFINED, Expr, to_expr
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.failed_subexpressions import count_in
from scheduler_core.diagnosis.analysis.referenced_attributes import direct, mentions
from scheduler_core.diagnosis.idle.clause_origin import FEATURES
from scheduler_core.diagnosis.idle.large_requests import Request
from scheduler_core.diagnosis.lint.known_attributes import VALUES, attributes_of
from scheduler_core.diagnosis.wording import (
    ROOM,
    abbreviate,
    agreeing,
    first_fitting,
    inline,
    is_moment,
    join_names,
    setting,
    spread,
)
from scheduler_core.files.platform import CONTAINER_FEATURES
from scheduler_core.matching.match import Side

ONE_GPU = (("RequestGPUs", Expr("1")),)
_NOT_WORTH_TELLING = ("mycurrenttime", "currenttime")
_LARGEST_SHOWN = 10**9
_MOST_GPUS = 16
_MOST_LISTED = 4
_FEATURE_TEST = re.compile(r"(?:TARGET\.)?(\w+)(?: (?:==|=\?=|is) true)?", re.IGNORECASE)
_PLUGIN_TEST = re.compile(r'stringListIMember\("(.*)", ?TARGET\.HasFileTransferPluginMethods\)')
_DOMAIN_TEST = "TARGET.FileSystemDomain == MY.FileSystemDomain"
_TAKEN_FOR_WILDCARDS = ("any", "all", "*")


def in_words(failure: ClauseFailure, which: str = "", room: int = ROOM, job: str = "it") -> str:
    """The failure in words, as fully as `room` allows, and at least the attributes at fault.

    `which` names the slots, if they are not all that there are.
    """
    if stock := stock_wordings(failure, which, job):
        return first_fitting(room, *stock)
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
    need, values, few = _need(failure), facts(failure, which), facts(failure, which, most=1)
    home = clause.policy if clause.side is Side.SLOT else f"{whose_own} {clause.policy}"
    if which and which not in values and clause.policy == "START":
        who = home = f"START on {which}"
    but, unmet = "but", f"{home} cannot be met"
    if len(failure.failures) > 1:
        but, unmet = "but none has it all:", f"the slots fail different parts of {home}"
    if _fails_on_gpus(failure):
        unmet = f"no GPU meets {whose_own} RequireGPUs"
    wordings = [f"{who} needs {need}, {but} {each}" for each in (values, few)]
    if _is_out_of_time(failure):
        unmet = f"too little time is left to meet {home}"
        wordings = [f"too little time is left: {wordings[0]}"]
    if not which and _names_absent_machine(failure):
        wordings = [f"{who} needs {need}, but no machine in the pool has that name"]
    if word := _false_wildcard(failure):
        wordings.insert(0, f'"{word}" is compared literally, and is no wildcard: {wordings[0]}')
    return first_fitting(
        room,
        *wordings,
        f"{unmet}: {values}",
        f"{unmet}: {few}",
        *(f"{unmet}, because of {join_names(failure.focus.everything, n)}" for n in (6, 2)),
    )


def stock_wordings(failure: ClauseFailure, which: str = "", job: str = "it") -> list[str]:
    """What a clause that HTCondor writes comes to, the fullest first; none for another clause."""
    count = failure.slots.bit_count()
    slots, has = which or agreeing(count, "the slot", "slots"), agreeing(count, "has", "have")
    if (request := Request.of(failure)) and request.asked > request.largest:
        return request.wordings(job, which)
    if request and (most := _most_counted(request)):
        wish = f"{request.in_words()} ({request.attribute}) that meet Require{request.resource}"
        return [f"{job} asks for {wish}, but {slots} {has} at most {most} such"]
    if lacks_gpu_request(failure):
        value = failure.job_value("RequestGPUs")
        lack = "it has no RequestGPUs" if value is UNDEFINED else "RequestGPUs = 0"
        where = f" on {which}" if which else ""
        said = f"{job} does not ask for a GPU ({lack}), and START{where} takes only jobs that do"
        has_gpus = any(value not in (UNDEFINED, 0) for value, _ in failure.offered("GPUs"))
        return [f"{said}: add request_gpus = 1", said] if has_gpus else [said]
    if not (features := _features(failure)):
        return []
    need = f"{job} needs {features}"
    lack = f"{need}, which {slots} {agreeing(count, 'lacks', 'lack')}"
    lack = f"{need}, which no slot offers" if count > 1 and not which else lack
    if not _FEATURE_TEST.fullmatch(failure.tests[-1].text):
        name = failure.focus.of(Side.SLOT)[-1]
        offers = (spread(name, failure.offered(name), 0, most=most) for most in (3, 1))
        return [*(f"{need}, but {slots} {has} {offer}" for offer in offers), lack]
    if reason := offline_reason(failure):
        return [f"{lack}: {inline(reason, 300)}", f"{lack}: {inline(reason, 80)}", lack]
    return [lack]


def offline_reason(failure: ClauseFailure) -> str:
    """Why the slots run no containers, if that is what the clause lacks and they all say so."""
    if {*failure.focus.names[Side.SLOT]}.isdisjoint(map(str.lower, CONTAINER_FEATURES)):
        return ""
    reasons = [value for value, _ in failure.offered("SingularityOfflineReason")]
    return reasons[0] if len(reasons) == 1 and isinstance(reasons[0], str) else ""


def wanted(failure: ClauseFailure, limit: int = 72) -> str:
    """What a clause of the job's asks of a slot, to stand after "slots with"."""
    if request := Request.of(failure):
        is_choosy = "countmatches" in failure.mentions.operations
        chosen = f"Require{request.resource}" if is_choosy else request.attribute
        return f"{request.in_words()} ({chosen})"
    return _features(failure) or abbreviate(failure.clause.expr, limit)


def _features(failure: ClauseFailure) -> str:
    """The features of which the job needs one, if the failed tests are all of condor_submit's."""

    def feature(test: str) -> str:
        if (flag := _FEATURE_TEST.fullmatch(test)) and flag[1].lower() in FEATURES:
            return f"{FEATURES[flag[1].lower()].words} ({flag[1]})"
        if plugin := _PLUGIN_TEST.fullmatch(test):
            return f"a transfer plugin for {plugin[1]}://"
        if test == _DOMAIN_TEST and (domain := failure.job.string("FileSystemDomain")):
            return f'its own FileSystemDomain ("{domain}")'
        return ""

    tests = failure.tests if failure.clause.side is Side.JOB else ()
    words = list(dict.fromkeys(feature(test.text) for test in tests))
    return join_names(words, joiner="or") if all(words) else ""


def lacks_gpu_request(failure: ClauseFailure) -> bool:
    """Whether START turns the job away only because it asks for no GPU."""
    return (
        failure.clause.policy == "START"
        and "requestgpus" in failure.focus.names[Side.JOB]
        and failure.job_value("RequestGPUs") in (UNDEFINED, 0)
        and failure.focus.names[Side.JOB].keys() == {"requestgpus"}
        and failure.is_mended_by(ONE_GPU)
    )


def _is_out_of_time(failure: ClauseFailure) -> bool:
    """Whether the clause sets the clock against a moment of the slots', and wants a later one."""
    return failure.mentions.reads_clock and any(
        is_moment(failure.slot.number(key) or 0, failure.analysis.now)
        and key not in _NOT_WORTH_TELLING
        and _end_that_matters(failure, key) == "high"
        for key in failure.focus.names[Side.SLOT]
    )


def _names_absent_machine(failure: ClauseFailure) -> bool:
    """Whether the job asks for a machine by name, in a pool of too many for a list to help."""
    return (
        list(failure.focus.names[Side.SLOT]) == ["machine"]
        and failure.slots == failure.analysis.parent_slots
        and all(test.operator == "==" and test.value is False for test in failure.tests)
        and len(failure.offered("Machine")) > _MOST_LISTED
    )


def _false_wildcard(failure: ClauseFailure) -> str:
    """A word of the job's that was probably meant to match every value."""
    equal = (test for test in failure.tests if test.operator in ("==", "=?="))
    own = (each for test in equal for each in test.children if failure.supplier(each) is Side.JOB)
    words = (each.value for each in own if isinstance(each.value, str))
    return next((word for word in words if word.lower() in _TAKEN_FOR_WILDCARDS), "")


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


def facts(failure: ClauseFailure, which: str = "", most: int = _MOST_LISTED) -> str:
    """The values that were read, such as "the job has X = 1 and slots have Y of at most 2"."""
    own, count = list(_job_facts(failure)), failure.slots.bit_count()
    of_job, of_slots = f"has {join_names(own, 4)}", join_names(_slot_facts(failure, most), 4)
    lacked = [fact.removeprefix("no ") for fact in own if fact.startswith("no ")]
    if lacked and (held := [fact for fact in own if not fact.startswith("no ")]):
        of_job = f"has no {join_names(lacked, 3, 'or')}, and has {join_names(held, 3)}"
    slots = f"{which or agreeing(count, 'the slot', 'slots')} {agreeing(count, 'has', 'have')}"
    slots = "the GPUs have" if _fails_on_gpus(failure) and not which else slots
    parts = [f"the job {of_job}" if own else "", of_slots and f"{slots} {of_slots}"]
    joiner = ", while " if " and " in of_job else " and "
    return joiner.join(filter(None, parts)) or "that is not true"


def _job_facts(failure: ClauseFailure) -> Iterator[str]:
    references = [each for test in failure.tests for each in direct(Expr(test.text))[0]]
    named = {name.lower() for _, name in references}
    for key, name in failure.focus.names[Side.JOB].items():
        expr, value = failure.job.lookup(key), failure.job_value(name)
        is_plain = expr is None or expr.literal is not None
        is_amount = (key in named or "usage" in key) and type(value) in (int, float, str, tuple)
        if (
            expr is None
            and failure.clause.side is Side.SLOT
            and ("target", name) not in references
            and failure.analysis.is_on_some_slot(key)
        ):
            continue
        if (is_plain or is_amount) and key not in _NOT_WORTH_TELLING:
            yield setting(name, value, failure.analysis.now)


def _most_counted(request: Request) -> int:
    """The most GPUs, or the like, that one slot has of the kind that the job wants."""
    failure, fewer = request.failure, range(min(int(request.asked) - 1, _MOST_GPUS), 0, -1)
    if "countmatches" not in failure.mentions.operations:
        return 0
    return next((n for n in fewer if failure.is_mended_by(((request.attribute, to_expr(n)),))), 0)


def _slot_facts(failure: ClauseFailure, most: int) -> Iterator[str]:
    if any(count.value for test in failure.tests if (count := count_in(test))):
        yield "too few of them"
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
