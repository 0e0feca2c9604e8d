"""Which of a job's attributes its owner may set, edit and show. All names are in lower case."""

from scheduler_core.classad import ClassAd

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
    "diskusage", "executablesize",
})  # fmt: skip
_PRIVATE = ("environment", "env", "ec2userdata")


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
    return ad.without(*_PRIVATE)
