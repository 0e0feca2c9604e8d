"""Runs as a submit description: one cluster, on hold, with each job tagged."""

import re
from collections.abc import Mapping, Sequence

from scheduler_core.backends.backend import pool_of
from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, Storable, evaluate, to_expr
from scheduler_core.classad.arguments import join_arguments
from scheduler_core.classad.regrouping import regrouped
from scheduler_core.classad.syntax import tree
from scheduler_core.files.submit.arguments import job_arguments, job_environment
from scheduler_core.policy.routing import POOL_TAG, RUN_TAG, UID_TAG, is_forwarded
from scheduler_core.scheduler.commands import Run

#: Submit commands and their values, ready to be written.
Settings = Mapping[str, str]

_ALWAYS = {
    "universe": "vanilla",
    "hold": "true",
    "leave_in_queue": "JobStatus == 4",
    # The checks would empty the output files, even for a copy that never runs.
    "skip_filechecks": "true",
}
# Attributes that are sent as submit commands, since condor_submit derives more from them.
_TEXT_COMMANDS = {
    "initialdir": "Iwd",
    "input": "In",
    "output": "Out",
    "error": "Err",
    "transfer_input_files": "TransferInput",
    "transfer_output_files": "TransferOutput",
    "when_to_transfer_output": "WhenToTransferOutput",
    "should_transfer_files": "ShouldTransferFiles",
    "accounting_group": "AcctGroup",
    "accounting_group_user": "AcctGroupUser",
}
_EXPR_COMMANDS = {
    "requirements": "Requirements",
    "transfer_executable": "TransferExecutable",
    "transfer_output_remaps": "TransferOutputRemaps",
    "transfer_input": "TransferIn",
    "transfer_output": "TransferOut",
    "transfer_error": "TransferErr",
    "stream_input": "StreamIn",
    "stream_output": "StreamOut",
    "stream_error": "StreamErr",
    "nice_user": "NiceUser",
}
_NOT_COPIED = {"cmd", *map(str.lower, (*_TEXT_COMMANDS.values(), *_EXPR_COMMANDS.values()))}
_JOB_ID = ("clusterid", "procid")
_MACRO_START = re.compile(r"(?<!\$)\$(?=\w*\()")
_LINE_BREAK = re.compile(r"[\r\n]")
_UNWRITABLE = re.compile(r"[\0\r\n]|\\\s*$|(?i:\$\(DOLLAR\))")


def settings_of(run: Run) -> Settings:
    """A run's submit commands. Raises ValueError for a job that condor_submit cannot be given."""
    if run.uid == 0:
        raise ValueError("HTCondor runs no jobs as root; submit it as an ordinary user")
    ad = run.ad.updated({name: _with_our_id(run.ad, expr) for name, expr in run.ad.pairs()})
    settings = {"executable": ad.string("ResolvedCmd") or ad.string("Cmd")}
    settings |= {key: ad.string(name) for key, name in _TEXT_COMMANDS.items() if ad.string(name)}
    if ad.value("TransferOutput") == "":
        settings["transfer_output_files"] = '""'
    settings |= {key: _text(ad[name]) for key, name in _EXPR_COMMANDS.items() if name in ad}
    settings |= {f"My.{name}": _text(expr) for name, expr in _attributes(run, ad).pairs()}
    for key, value in settings.items():
        if found := _UNWRITABLE.search(value):
            name = key.removeprefix("My.")
            raise ValueError(f"its {name} has {found[0]!r}, which condor_submit cannot be given")
    return {key: _MACRO_START.sub("$(DOLLAR)", value) for key, value in settings.items()}


def _with_our_id(ad: ClassAd, expr: Expr) -> Expr:
    """Put our ClusterId and ProcId into `expr`, since on the schedd they are the remote job's."""
    text = expr.text
    if not any(name in text.lower() for name in _JOB_ID):
        return expr
    for node in sorted(tree.walk(expr.tree), key=lambda node: -node.start):
        scope, name = tree.reference(node) or ("", "")
        if scope != "target" and name.lower() in _JOB_ID:
            text = f"{text[: node.start]}{ad.integer(name)}{text[node.end :]}"
    return Expr(text)


def _text(expr: Expr) -> str:
    """`expr` in old syntax. That would garble a line break, so one is returned bare, to refuse."""
    if "\\" in expr.text:
        for node in tree.walk(expr.tree):
            if isinstance(node, tree.Constant) and (found := _LINE_BREAK.search(str(node.value))):
                return found[0]
    return regrouped(expr).old_text


def _environment(ad: ClassAd) -> str:
    """The environment, without values of many lines, which condor_submit leaves out too."""
    entries = (f"{name}={value}" for name, value in job_environment(ad).items())
    return join_arguments(entry for entry in entries if not _LINE_BREAK.search(entry))


def _attributes(run: Run, ad: ClassAd) -> ClassAd:
    copied = {
        name: _request(ad, expr) if name.lower().startswith("request") else expr
        for name, expr in ad.pairs()
        if is_forwarded(name) and name.lower() not in _NOT_COPIED
    }
    tags: dict[str, Storable] = {RUN_TAG: run.id, POOL_TAG: pool_of(run.id), UID_TAG: run.uid}
    # HTCondor 25 adds an empty Arguments, which would hide a job's Args.
    command_line = {"Arguments": join_arguments(job_arguments(ad)), "Environment": _environment(ad)}
    return ClassAd(copied).updated({**command_line, **tags})


def _request(ad: ClassAd, expr: Expr) -> Expr:
    """Evaluate a request here: it may grow with each try, and only our ad counts the tries."""
    if expr.literal is not None or "target" in expr.text.lower():
        return expr
    try:
        value = evaluate(expr, ad)
    except BudgetExceeded:
        return expr
    return to_expr(value) if isinstance(value, int | float) else expr


def shape_of(settings: Settings) -> object:
    """What jobs must agree on to share a cluster."""
    return settings["executable"], settings.get("accounting_group"), settings.keys()


def description(jobs: Sequence[Settings]) -> str:
    """The submit text. HTCondor 24 allows one queue statement, so jobs find values by $(Step)."""
    lines = [f"{key} = {value}" for key, value in _ALWAYS.items()]
    for number, (key, first) in enumerate(jobs[0].items()):
        if all(job[key] == first for job in jobs):
            lines.append(f"{key} = {first}")
        else:
            lines += [f"value{number}_{step} = {job[key]}" for step, job in enumerate(jobs)]
            lines.append(f"{key} = $(value{number}_$(Step))")
    return "\n".join([*lines, f"queue {len(jobs)}\n"])
