"""Who wrote a clause of a job's Requirements, where that was not the job's owner.

A job's ad keeps no record of it. But condor_submit puts the owner's requirements first, in
parentheses, and its own clauses after them in fixed forms. What lies outside both came later.
"""

import re
from typing import NamedTuple

from scheduler_core.classad import Expr
from scheduler_core.classad.references import names_in_text
from scheduler_core.classad.syntax import tree
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.clauses import Clause, job_clauses
from scheduler_core.matching.match import Side
from scheduler_core.support.caching import cached_by_text


class Feature(NamedTuple):
    words: str
    #: What in a submit file makes condor_submit ask for it.
    command: str


#: By the slot attribute that tells of each, in lower case.
FEATURES = {
    "hasdocker": Feature("Docker", "universe = docker"),
    "hascontainer": Feature("a container runtime", "container_image or docker_image"),
    "hasdockerurl": Feature("a runtime for docker:// images", "container_image or docker_image"),
    "hassif": Feature("a runtime for .sif images", "container_image"),
    "hassandboximage": Feature("a runtime for images that are directories", "container_image"),
    "hasjava": Feature("Java", "universe = java"),
    "hasvm": Feature("virtual machines", "universe = vm"),
    "hasfiletransfer": Feature("file transfer", "should_transfer_files"),
    "hasjobtransferplugins": Feature("support for its own transfer plugins", "transfer_plugins"),
    "hasperfileencryption": Feature("encryption of single files", "encrypt_input_files"),
    "hasencryptexecutedirectory": Feature("an encrypted directory", "encrypt_execute_directory"),
    "hasselfcheckpointtransfers": Feature("transfer of checkpoints", "checkpoint_exit_code"),
    "hasjobdeferral": Feature("support for a deferred start", "deferral_time or a cron setting"),
}
_COMMANDS = {key: feature.command for key, feature in FEATURES.items()} | {
    "cudamaxsupportedversion": "cuda_version",
    "dockernetworks": "docker_network_type",
    "gpusmincapability": "gpus_minimum_capability",
    "gpusmaxcapability": "gpus_maximum_capability",
    "gpusminmemory": "gpus_minimum_memory",
    "gpusminruntime": "gpus_minimum_runtime",
}
_PLATFORM = re.compile(r'TARGET\.(Arch|OpSys) == "\w+"')
_MEMORY = "TARGET.Memory >= RequestMemory"
# How each of condor_submit's other clauses begins.
_STOCK = re.compile(
    rf"\(*(TARGET\.({'|'.join(FEATURES)}|HasTDP|VM_\w+|OCU|FileSystemDomain)\b"
    r"|TARGET\.\w+ >= (Request|DiskUsage|MY\.JobVM)|(countMatches\(MY\.Require|regexp\(Request)"
    r"|version(GE|cmp)\( ?split\(TARGET\.CondorVersion|stringListI?Member\((MY\.Docker|JobVM)"
    r"|time\(\) \+ ScheddInterval|CUDAVersion <=)",
    re.IGNORECASE,
)
_TOKEN = re.compile(r'"[^"]*"|[\w.]+|[^\s()]')
_OPERATOR_WORDS = {"is": "= ? =", "isnt": "= ! ="}
_TRANSFORMS_CONDITION = re.compile(r"^\s*REQUIREMENTS\b.*", re.IGNORECASE | re.MULTILINE)


class _Submitted(NamedTuple):
    """Requirements as condor_submit left them."""

    text: str
    #: Its operands of `&&`. The first is the owner's, if the owner gave any.
    operands: list[str]


def origin(failure: ClauseFailure) -> str:
    """Who added the clause, and what changes it, as the end of a sentence; "" if unknown."""
    clause, job = failure.clause, failure.job
    if clause.side is Side.SLOT or not clause.path:
        return ""
    homes = dict.fromkeys(each.path[-1] for each in job_clauses(failure.analysis, job) if each.path)
    submitted = next(filter(None, (_submitted(job[name].text) for name in homes)), None)
    if submitted and _is_within(clause, submitted):
        return _by_submit(failure, submitted.operands)
    settings = failure.analysis.snapshot.settings
    names = settings.get("JOB_TRANSFORM_NAMES", "").replace(",", " ").split()
    rules = {name: _edits_in(settings.get(f"JOB_TRANSFORM_{name.upper()}", "")) for name in names}
    # A transform may have the clause itself, or only name the attribute that holds it.
    for sought in map(_tokens, (clause.expr.text, *clause.path[:0:-1])):
        if name := next((name for name, rule in rules.items() if sought in rule), ""):
            return f"the job transform {name} probably added that clause"
    is_ruled_out = rules and all(
        rule.strip() and "requirements" not in rule for rule in rules.values()
    )
    who = "an edit" if is_ruled_out else "a job transform or an edit"
    return f"{who} probably added that clause" if submitted else ""


@cached_by_text
def _submitted(text: str) -> _Submitted | None:
    expr = Expr(text)
    for node in () if expr.problem or _MEMORY not in text else tree.walk(expr.tree):
        if isinstance(node, tree.Chain) and node.operators[0] == "&&":
            parts = [text[each.start : each.end] for each in map(tree.bare, node.operands)]
            stock = [at for at, part in enumerate(parts) if _is_stock(part)]
            if _MEMORY in parts and len(stock) >= 3:
                return _Submitted(text[node.start : node.operands[stock[-1]].end], parts)
    return None


def _is_stock(text: str) -> bool:
    return bool(_PLATFORM.fullmatch(text) or _STOCK.match(text))


def _is_within(clause: Clause, submitted: _Submitted) -> bool:
    names = {name.lower() for name in clause.path[1:]}
    return clause.expr.text in submitted.text or not names.isdisjoint(names_in_text(submitted.text))


def _by_submit(failure: ClauseFailure, operands: list[str]) -> str:
    text = failure.clause.expr.text
    if platform := _PLATFORM.fullmatch(text):
        name = platform[1]
        if text in operands[1:]:
            return f"condor_submit added the submit host's {name}, as the requirements name none"
        # As the first clause, it looks the same whether or not the owner wrote it.
        if text == operands[0] and name == "Arch":
            return "condor_submit adds the submit host's Arch unless the requirements name one"
    if not any(text in each and _STOCK.match(each) for each in operands[1:]):
        return ""
    keys = [name.lower() for name in failure.focus.everything]
    if "hasfiletransferpluginmethods" in keys:
        return "condor_submit added that for a URL among its files"
    if keys == ["filesystemdomain"]:
        return "condor_submit added that, as should_transfer_files is NO"
    command = next((_COMMANDS[key] for key in keys if key in _COMMANDS), "")
    return command and f"condor_submit added that for {command}"


@cached_by_text
def _edits_in(transform: str) -> str:
    return _tokens(_TRANSFORMS_CONDITION.sub("", transform))


def _tokens(text: str) -> str:
    """The text without what HTCondor changes when it writes an expression out again."""
    words = (_OPERATOR_WORDS.get(word, word) for word in _TOKEN.findall(text.lower()))
    return f" {' '.join(words)} "
