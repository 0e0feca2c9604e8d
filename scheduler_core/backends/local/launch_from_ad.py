"""From a job's ad to the process that it asks for."""

import math
import pwd
import signal
from contextlib import suppress

from scheduler_core.backends.local.sandbox import MARKER, Launch, Transfer
from scheduler_core.classad import ClassAd
from scheduler_core.files.submit import arguments
from scheduler_core.model import JobStatus
from scheduler_core.scheduler.commands import Run

_PATH = "/usr/local/bin:/usr/bin:/bin"
_DEV_NULL = "/dev/null"
# Libraries read these variables, and would otherwise start a thread for every core.
_THREAD_COUNTS = (
    "GOMAXPROCS", "JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT", "TF_NUM_THREADS",
)  # fmt: skip
_KILL_SIGNALS = {JobStatus.HELD: "HoldKillSig", JobStatus.REMOVED: "RemoveKillSig"}


def launch_of(run: Run, scratch: str, *, pool_has_gpus: bool) -> Launch:
    """A run's launch. Raises ValueError if its arguments, environment or remaps cannot be read."""
    ad = run.ad
    environment = _default_environment(run, scratch) | arguments.job_environment(ad)
    environment |= {MARKER: run.id, "_CONDOR_SCRATCH_DIR": scratch, "_CONDOR_SLOT": run.slot}
    if pool_has_gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(run.gpus)
    return Launch(
        uid=run.uid,
        executable=ad.string("ResolvedCmd") or ad.string("Cmd"),
        arguments=[ad.string("Cmd"), *arguments.job_arguments(ad)],
        environment=environment,
        directory=ad.string("Iwd") or "/",
        input=ad.string("In") or _DEV_NULL,
        output=ad.string("Out") or _DEV_NULL,
        error=ad.string("Err") or _DEV_NULL,
        scratch=scratch,
        transfer=_transfer(ad),
    )


def soft_kill_signal(ad: ClassAd) -> int:
    special = _KILL_SIGNALS.get(JobStatus(ad.integer("JobStatus")), "KillSig")
    value = ad.value(special if special in ad else "KillSig")
    with suppress(KeyError, ValueError):
        text = str(value).upper()
        return signal.Signals(int(text)) if text.isdigit() else signal.Signals[text]
    return signal.SIGTERM


def _default_environment(run: Run, scratch: str) -> dict[str, str]:
    cpus = run.ad.number("CpusProvisioned") or run.ad.number("RequestCpus") or 1
    defaults = dict.fromkeys(_THREAD_COUNTS, str(max(1, math.ceil(cpus))))
    defaults |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch)
    defaults |= {"PATH": _PATH, "BATCH_SYSTEM": "HTCondor", "_CONDOR_JOB_IWD": run.ad.string("Iwd")}
    with suppress(KeyError):
        account = pwd.getpwuid(run.uid)
        defaults |= {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
    return defaults


def _transfer(ad: ClassAd) -> Transfer | None:
    mode = ad.string("ShouldTransferFiles").upper()
    names_files = any(map(ad.string, ("TransferInput", "TransferOutput", "TransferOutputRemaps")))
    if mode == "NO" or not (mode == "YES" or names_files):
        return None
    outputs = arguments.file_list(ad.string("TransferOutput"))
    return Transfer(
        executable=ad.value("TransferExecutable") is not False,
        inputs=arguments.file_list(ad.string("TransferInput")),
        outputs=outputs if "TransferOutput" in ad else None,
        remaps=arguments.remap_table(ad.string("TransferOutputRemaps")),
        only_on_success=ad.string("WhenToTransferOutput").upper() == "ON_SUCCESS",
    )
