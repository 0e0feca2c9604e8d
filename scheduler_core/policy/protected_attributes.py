"""Which of a job's attributes its owner may set, edit and show. All names are in lower case."""

from collections.abc import Mapping

from scheduler_core.classad import ClassAd
from scheduler_core.matching.match_macros import EXPANDED
from scheduler_core.model.job import CONTAINER_REQUESTS
from scheduler_core.support.urls import without_tokens

_IDENTITY = """
    clusterid procid globaljobid owner user osuser qdate mytype targettype totalsubmitprocs
    accountinggroup acctgroup acctgroupuser acctapplication resolvedcmd currenttime servertime
    handoffroute owneruid autoclusterid my self target other parent toplevel root
"""
_STATUS = """
    jobstatus lastjobstatus enteredcurrentstatus completiondate holdreason holdreasoncode
    holdreasonsubcode lastholdreason lastholdreasoncode lastholdreasonsubcode releasereason
    removereason vacatereason lastvacatetime exitcode exitsignal exitbysignal exitstatus waitreason
    waitcode waituntil leasestate leaseexpires leaseproblem nummissedruns lastmissedruntime
    jobmaterializedate jobmaterializenextprocid jobmaterializepaused
"""
_RUNS = """
    runid jobpid remotehost lastremotehost assignedgpus jobstartdate jobcurrentstartdate
    jobcurrentstartexecutingdate joblaststartdate shadowbday numjobstarts numshadowstarts
    jobruncount numjobcompletions numholds numvacates totalsuspensions lastsuspensiontime
    cumulativesuspensiontime gridjobid gridjobstatus ec2instancename ec2remotevirtualmachinename
    ec2statusreasoncode ec2spotrequestid ec2instanceaddress ec2launchfailures
"""
_USAGE = """
    remoteusercpu remotesyscpu cumulativeremoteusercpu cumulativeremotesyscpu remotewallclocktime
    lastremotewallclocktime cumulativeslottime committedtime memoryusage residentsetsize cpususage
    cpusprovisioned memoryprovisioned diskprovisioned gpusprovisioned
"""
#: Attributes that the scheduler keeps. They are dropped at submit, and nobody can edit them.
RESERVED = frozenset((_IDENTITY + _STATUS + _RUNS + _USAGE).split())
#: Attributes that a submit gives, and nobody can edit.
_FIXED_AT_SUBMIT = frozenset({
    "cmd", "transferexecutable", "jobuniverse", "gridresource", "niceuser", "imagesize",
    "diskusage", "executablesize", "jobmaterializelimit", "jobmaterializemaxidle",
    *map(str.lower, CONTAINER_REQUESTS),
})  # fmt: skip


def _with_expansions(*names: str) -> tuple[str, ...]:
    return (*names, *(f"{EXPANDED.lower()}{name}" for name in names))


_PRIVATE = _with_expansions("environment", "env", "ec2userdata")
_WITH_URLS = _with_expansions(
    "transferinput", "transferoutputremaps", "outputdestination", "containerimage",
    "containerimagefullpath", "singularityimage", "dockerimage",
)  # fmt: skip


def why_not_editable(attribute: str, *, is_running: bool) -> str:
    """Why an attribute cannot be edited, or empty. Admins are bound too, to keep accounts true."""
    key = attribute.lower()
    if key in RESERVED:
        return f"{attribute} is kept by the scheduler, and cannot be edited"
    if key in _FIXED_AT_SUBMIT:
        return f"{attribute} is fixed when a job is submitted"
    if is_running and (key.startswith("request") or key == "concurrencylimits"):
        return f"{attribute} cannot be edited while the job runs; hold it first"
    return ""


def is_private(attribute: str) -> bool:
    return attribute.lower() in _PRIVATE


def without_private(ad: ClassAd) -> ClassAd:
    """The ad as users other than its owner may see it."""
    urls = {ad.spelling(name): ad.string(name) for name in _WITH_URLS if "://" in ad.string(name)}
    return ad.without(*_PRIVATE).updated({name: without_tokens(url) for name, url in urls.items()})


def public_texts(texts: Mapping[str, str]) -> dict[str, str]:
    """As `without_private`, for attributes that are given as their texts."""
    return {
        name: without_tokens(text) if name.lower() in _WITH_URLS else text
        for name, text in texts.items()
        if not is_private(name)
    }
