"""Runs as a submit description: one cluster, on hold, with each job tagged."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from scheduler_core.backends.backend import pool_of
from scheduler_core.classad import (
    BudgetExceeded,
    ClassAd,
    ClassAdSyntaxError,
    Expr,
    Storable,
    evaluate,
    parse,
    to_expr,
    to_text,
)
from scheduler_core.classad.arguments import join_arguments
from scheduler_core.classad.regrouping import regrouped
from scheduler_core.classad.syntax import tree
from scheduler_core.files.submit.arguments import file_list, job_arguments, job_environment
from scheduler_core.files.submit.commands.resources import UNSTATED_DISK
from scheduler_core.model import JobStatus
from scheduler_core.policy.routing import (
    POOL_TAG,
    RUN_TAG,
    UID_TAG,
    is_forwarded,
    why_not_spoolable,
)
from scheduler_core.scheduler.commands import Run
from scheduler_core.support.urls import file_name, transfer_method

#: Submit commands and their values, ready to be written.
Settings = Mapping[str, str]

_ALWAYS = {
    "leave_in_queue": "JobStatus == 4",
    # The checks would empty the output files, even for a copy that never runs.
    "skip_filechecks": "true",
}
_ON_HOLD = {"hold": "true"}
# condor_submit refuses `hold` with -spool. The schedd releases such a job once its input is there,
# and with this attribute, which the release deletes, the job stays held.
_ON_HOLD_ONCE_SPOOLED = {"My.JobStatusOnRelease": str(JobStatus.HELD.value)}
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
    "x509userproxy": "x509userproxy",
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
_FROM_CONTAINER_IMAGE = ("ContainerImage", "ContainerImageFullPath", "ContainerImageSource")
_JOB_ID = ("clusterid", "procid")
_MATCH_EXPRESSION = re.compile(r"(?<=\$\$\(\[)(?:(?!\$\$\().)*?(?=\]\))")
_MACRO_START = re.compile(r"(?<!\$)\$(?=\w*\()")
_LINE_BREAK = re.compile(r"[\r\n]")
_UNWRITABLE = re.compile(r"[\0\r\n]|\\\s*$|(?i:\$\(DOLLAR\))")


def settings_of(run: Run, *, spool: bool) -> Settings:
    """A run's submit commands. Raises ValueError for a job that condor_submit cannot be given."""
    if run.uid == 0:
        raise ValueError("HTCondor runs no jobs as root; submit it as an ordinary user")
    ad = run.ad.updated({name: _with_our_id(run.ad, expr) for name, expr in run.ad.pairs()})
    container, ad = _container_commands(_for_spooling(ad) if spool else ad)
    settings = {"universe": "vanilla", "executable": ad.string("ResolvedCmd") or ad.string("Cmd")}
    settings |= container | (_ON_HOLD_ONCE_SPOOLED if spool else _ON_HOLD)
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
        elif isinstance(node, tree.Constant) and isinstance(node.value, str):
            value = _MATCH_EXPRESSION.sub(partial(_match_expression_with_our_id, ad), node.value)
            text = f"{text[: node.start]}{to_text(value)}{text[node.end :]}"
    return Expr(text)


def _match_expression_with_our_id(ad: ClassAd, inside: re.Match[str]) -> str:
    """The inside of a `$$([...])`. If it is no expression, the schedd holds the job and says so."""
    try:
        return _with_our_id(ad, parse(inside[0])).text
    except ClassAdSyntaxError:
        return inside[0]


def _container_commands(ad: ClassAd) -> tuple[dict[str, str], ClassAd]:
    """The commands that ask for the job's container, and the ad without what they make."""
    image, docker_image = ad.string("ContainerImage"), ad.string("DockerImage")
    if docker_image and ad.flag("WantDocker"):
        return {"universe": "docker", "docker_image": docker_image}, ad
    if not ad.flag("WantContainer") or not (image or docker_image):
        return {}, ad
    if not image:
        return {"universe": "container", "docker_image": docker_image}, ad
    commands = {"universe": "container", "container_image": image}
    path, inputs = ad.string("ContainerImageFullPath"), file_list(ad.string("TransferInput"))
    if path in inputs and file_name(path.rstrip("/")) == image:
        commands["container_image"] = path
        ad = ad.updated({"TransferInput": ",".join(name for name in inputs if name != path)})
    elif not transfer_method(image) or ad.value("TransferContainer") is False:
        commands["transfer_container"] = "false"
    return commands, ad.without(*_FROM_CONTAINER_IMAGE)


def _for_spooling(ad: ClassAd) -> ClassAd:
    """The ad of a job whose folder no machine there can see. Raises ValueError if it needs that."""
    if problem := why_not_spoolable(ad):
        raise ValueError(problem)
    unstreamed = ad.without("StreamIn", "StreamOut", "StreamErr")
    return unstreamed.updated({"ShouldTransferFiles": "YES"})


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
    # The size of the inputs would be a limit there, so the pool's own default applies instead.
    if ad.get("RequestDisk") == UNSTATED_DISK:
        del copied[ad.spelling("requestdisk")]
    # The starter holds back a failed job's output only if the ad has this.
    if "JobSuccessExitCode" in ad and ad.string("WhenToTransferOutput").upper() == "ON_SUCCESS":
        copied["JobSuccessExitCode"] = ad["JobSuccessExitCode"]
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
    return *map(settings.get, ("universe", "executable", "accounting_group")), settings.keys()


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
