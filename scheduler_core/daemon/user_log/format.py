"""A job's events, in the form of HTCondor's job event log."""

import time

from scheduler_core.classad import ClassAd
from scheduler_core.scheduler.step import JobEvent, JobEventKind

# The log has room for a network address, and readers expect one. We listen on none.
_ADDRESS = "<127.0.0.1:0>"
_LONGEST_LINE = 4000


def event_text(event: JobEvent) -> str:
    stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.at))
    header = f"{event.kind:03d} ({event.job.cluster:03d}.{event.job.proc:03d}.000) {stamp} "
    return header + "\n".join(_lines(event)) + "\n...\n"


def _lines(event: JobEvent) -> list[str]:
    ad, reason = event.ad, [f"\t{_one_line(event.reason)}"] if event.reason else []
    match event.kind:
        case JobEventKind.SUBMITTED:
            notes = filter(None, map(ad.string, ("SubmitEventNotes", "SubmitEventUserNotes")))
            return [f"Job submitted from host: {_ADDRESS}", *(f"    {_one_line(n)}" for n in notes)]
        case JobEventKind.EXECUTING:
            slot = _one_line(ad.string("RemoteHost"))
            return [f"Job executing on host: {_ADDRESS}", *[f"\tSlotName: {slot}"] * bool(slot)]
        case JobEventKind.EVICTED:
            usage = [*_usage(ad, "Run"), *_bytes("Run")]
            if event.has_exited:
                again = "\t(0) Job terminated and was requeued"
                return ["Job was evicted.", again, *usage, *_termination(ad), *reason]
            reasons = [f"\tReason: {line.lstrip()}" for line in reason]
            return ["Job was evicted.", "\t(0) CPU times", *usage, *reasons]
        case JobEventKind.TERMINATED:
            usage = [*_usage(ad, "Run"), *_usage(ad, "Total"), *_bytes("Run"), *_bytes("Total")]
            return ["Job terminated.", *_termination(ad), *usage]
        case JobEventKind.ABORTED:
            return ["Job was aborted.", *reason]
        case JobEventKind.SUSPENDED:
            return ["Job was suspended.", "\tNumber of processes actually suspended: 1"]
        case JobEventKind.UNSUSPENDED:
            return ["Job was unsuspended."]
        case JobEventKind.HELD:
            code, subcode = map(ad.integer, ("HoldReasonCode", "HoldReasonSubCode"))
            why = _one_line(event.reason or ad.string("HoldReason")) or "Reason unspecified"
            return ["Job was held.", f"\t{why}", f"\tCode {code} Subcode {subcode}"]
        case JobEventKind.RELEASED:
            return ["Job was released.", *reason]


def _one_line(text: str) -> str:
    line = " ".join(text.replace("\0", " ").split())
    return line[:_LONGEST_LINE].encode(errors="replace").decode()


def _termination(ad: ClassAd) -> list[str]:
    if ad.flag("ExitBySignal"):
        signal = ad.integer("ExitSignal")
        return [f"\t(0) Abnormal termination (signal {signal})", "\t(0) No core file"]
    return [f"\t(1) Normal termination (return value {ad.integer('ExitCode')})"]


def _usage(ad: ClassAd, span: str) -> list[str]:
    user, system = (_cpu_time(_cpu_seconds(ad, name, span)) for name in ("UserCpu", "SysCpu"))
    return [
        f"\t\tUsr {user}, Sys {system}  -  {span} Remote Usage",
        f"\t\tUsr {_cpu_time(0)}, Sys {_cpu_time(0)}  -  {span} Local Usage",
    ]


def _cpu_seconds(ad: ClassAd, name: str, span: str) -> int:
    this_run = ad.integer(f"Remote{name}")
    return ad.integer(f"CumulativeRemote{name}", this_run) if span == "Total" else this_run


def _cpu_time(seconds: int) -> str:
    days, rest = divmod(seconds, 86_400)
    return f"{days} {rest // 3600:02d}:{rest // 60 % 60:02d}:{rest % 60:02d}"


def _bytes(span: str) -> list[str]:
    return [f"\t0  -  {span} Bytes {direction} By Job" for direction in ("Sent", "Received")]
