"""Holds by cause. Messages differ by host, path and number, so the codes decide where they can."""

import os
import re
from dataclasses import dataclass

from scheduler_core.classad import ClassAd
from scheduler_core.model import Job
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.support.caching import bounded_cache

_TITLES: dict[int, str] = {
    1: "Held by a person",
    3: "Held by the job's own policy",
    4: "The job's credential is invalid",
    5: "The job's policy could not be evaluated",
    6: "The executable cannot be started",
    7: "The output file cannot be opened",
    8: "The input file cannot be opened",
    9: "The output stream cannot be opened",
    10: "The input stream cannot be opened",
    11: "A file transfer was not acknowledged",
    12: "Output could not be transferred",
    13: "Input could not be transferred",
    14: "The working directory cannot be used",
    15: "Submitted on hold",
    16: "Waiting for its input to be spooled",
    17: "The job's shadow does not fit its universe",
    18: "A file transfer was refused",
    19: "A job hook failed",
    20: "Missed its start time",
    21: "Held by the machine's policy",
    22: "The job's event log cannot be written",
    23: "The owner's account cannot be used",
    24: "No shadow can run this job",
    25: "Invalid cron fields",
    26: "Held by the pool's policy",
    27: "The pool's policy could not be evaluated",
    32: "Input is larger than the transfer limit",
    33: "Output is larger than the transfer limit",
    34: "Used more than it requested",
    35: "The container image is invalid",
    36: "A checkpoint failed",
    37: "The EC2 job has a bad value or bad credentials",
    38: "An internal EC2 error",
    39: "The EC2 job is not allowed here",
    40: "EC2 refused the launch",
    41: "EC2 ended the instance",
    42: "Its EC2 instance may be lost",
    46: "Ran past its allowed job duration",
    47: "Ran past its allowed execute duration",
    HoldCode.NOT_HANDED_OFF: "A schedd would not take the job",
    HoldCode.OUTCOME_UNKNOWN: "Its remote job has gone, and its outcome is unknown",
}
_BY_STARTD = 21
#: Holds that the machine made, on figures that the job's ad may never have got.
ENFORCED_HOLDS = (HoldCode.OUT_OF_RESOURCES, _BY_STARTD)
_SUBCODE_IS_ERRNO = frozenset({6, 7, 8, 9, 10, 12, 13, 14})
_WORDING_TELLS_APART = frozenset({0, 3, 5, 21, 26, 27, 37, 40})
_PREFIX = re.compile(r"^Error from \S+: ")
_VARYING = (
    (re.compile(r"\b[a-z][a-z0-9+]*://\S+|(?<![\w.])/[^\s:,'\")]+"), "…"),
    (re.compile(r"[\w.-]+@[\w.@-]+|\b[\w-]+(?:\.[\w-]+){2,}\b"), "…"),
    (re.compile(r"\b(?=[A-Za-z_-]+\d)[\w-]+"), "…"),
    (re.compile(r"\d+(?:[.:]\d+)*"), "N"),
)
_MACRO = re.compile(r"The (?:job attribute|system macro) (\w+) expression")
_SAYS_OVERUSED = (
    r"\b{0}( usage| use| limit)?( \S+){{0,3}}? exceeded"
    r"|\b{0} (usage|use) (\S+ ){{0,3}}?(exceeds|over|above|near|too high|greater|higher|more than)"
    r"|\b(exceed(ed|s|ing)|us(ed|es|ing) (too much|more)) ([\w.%]+ ){{0,5}}?(request_?)?{0}"
    r"|\bover (its |the )?(request(ed)?[ _]?|allocated |cgroup )?{0}|out of {0}"
)
# Messages that name memory or disk, but blame low use, the request, the clock or the machine.
_SAYS_OTHERWISE = re.compile(
    r"too (low|little)|\b(below|less than|under an?|under \d+|(not|never) exceeded)\b"
    r"|(memory|disk) request(ed)? (\S+ ){0,2}?(exceed|too)|requested (memory|disk) exceed"
    r"|requested too|(?<!gone )over.?requested"
    r"|(run|wall) ?time|time limit|\bhours\b|\b(machine|node|host) (\w+ ){0,2}out of",
    re.IGNORECASE,
)
_GPU_MEMORY = re.compile(r"gpus?[ _]?memory", re.IGNORECASE)
# A policy may act a little before the request is reached.
_NEARLY_ALL = 0.9


@dataclass(frozen=True, slots=True)
class HoldCause:
    """A category of hold. Jobs that are held for the same cause have equal ones."""

    code: int
    #: HoldReasonSubCode, or None where that does not tell causes apart.
    subcode: int | None
    title: str

    @property
    def codes(self) -> str:
        return f"{self.code}/{self.subcode}" if self.subcode else str(self.code)


def hold_cause(job: Job) -> HoldCause:
    code, subcode = job.ad.integer("HoldReasonCode"), job.ad.integer("HoldReasonSubCode")
    return _cause(code, subcode, job.ad.string("HoldReason"))


def exceeded_resource(job: ClassAd, prefix: str = "") -> str | None:
    """The resource, "Memory" or "Disk", that the job was held for using too much of.

    With the prefix "Last", this is about the hold that it was last released from.
    """
    code, reason = job.integer(f"{prefix}HoldReasonCode"), job.string(f"{prefix}HoldReason")[:500]
    if code == HoldCode.OUT_OF_RESOURCES:
        return _ran_out_of(job.integer(f"{prefix}HoldReasonSubCode"), reason)
    if code not in (_BY_STARTD, HoldCode.SYSTEM_POLICY, HoldCode.JOB_POLICY):
        return None
    reason = _GPU_MEMORY.sub("", _PREFIX.sub("", reason))
    is_quoted_rule = _MACRO.match(reason)
    if not is_quoted_rule and _SAYS_OTHERWISE.search(reason):
        return None
    for resource in ("Memory", "Disk"):
        if resource.lower() not in reason.lower():
            continue
        used, limit = job.number(f"{resource}Usage") or 0, request_of_run(job, resource)
        is_said = re.search(_SAYS_OVERUSED.format(resource), reason, re.IGNORECASE)
        # Use that only reaches the request proves nothing alone: the default request is the use.
        is_confirmed = (is_said or is_quoted_rule) and used and used >= limit * _NEARLY_ALL
        # A policy of the queue went by the very figure that the ad has, whatever its message says.
        if used > limit or is_confirmed or (is_said and (code == _BY_STARTD or not used)):
            return resource
    return None


def request_of_run(job: ClassAd, resource: str) -> float:
    """The request that the last run had. One that follows usage has risen since then."""
    figures = (job.number(f"Request{resource}"), job.number(f"{resource}Provisioned"))
    return min(filter(None, figures), default=0)


def _ran_out_of(subcode: int, reason: str) -> str:
    is_disk = subcode in (103, 104) or ("disk" in reason.lower() and "memory" not in reason.lower())
    return "Disk" if is_disk else "Memory"


@bounded_cache(8192)
def _cause(code: int, subcode: int, reason: str) -> HoldCause:
    title = _TITLES.get(code, f"Held with code {code}" if code else "Held")
    if code == HoldCode.OUT_OF_RESOURCES:
        resource = _ran_out_of(subcode, reason)
        return HoldCause(code, None, f"Used more {resource.lower()} than it requested")
    if code in _SUBCODE_IS_ERRNO and 0 < subcode < 134:
        return HoldCause(code, subcode, f"{title}: {os.strerror(subcode).lower()}")
    if code in _WORDING_TELLS_APART or code not in _TITLES:
        summary = _summary(reason)
        return HoldCause(code, subcode, f"{title}: {summary}" if summary else title)
    return HoldCause(code, subcode if code in _SUBCODE_IS_ERRNO else None, title)


def _summary(reason: str) -> str:
    """A message without what differs from job to job."""
    if macro := _MACRO.match(reason):
        return macro[1]
    text = _PREFIX.sub("", reason[:500])
    for pattern, mark in _VARYING:
        text = pattern.sub(mark, text)
    return " ".join(text.split()).rstrip(".")
