"""From a job's ad to the process that it asks for."""

import math
import os
import pwd
import re
import shutil
import signal
from contextlib import suppress

from scheduler_core.backends.local.launch import (
    DEFAULT_PATH,
    MARKER,
    Checkpoints,
    Container,
    Launch,
    Transfer,
)
from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, evaluate, write_ads
from scheduler_core.files.pool_toml.model import PoolConfig, TransferConfig
from scheduler_core.files.submit import arguments
from scheduler_core.model import JobStatus
from scheduler_core.model.job import wants_container
from scheduler_core.scheduler.commands import Run
from scheduler_core.support.urls import REGISTRIES, file_name, transfer_method

_DEV_NULL = "/dev/null"
# Libraries read these variables, and would otherwise start a thread for every core.
_THREAD_COUNTS = (
    "GOMAXPROCS", "JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT", "TF_NUM_THREADS",
)  # fmt: skip
#: A job with any of these runs in its scratch folder, unless it has turned transfers off.
_NAMING_FILES = (
    "TransferInput", "TransferOutput", "TransferOutputRemaps", "TransferCheckpoint",
    "OutputDestination", "OutputDirectory",
)  # fmt: skip
_KILL_SIGNALS = {JobStatus.HELD: "HoldKillSig", JobStatus.REMOVED: "RemoveKillSig"}


def launch_of(run: Run, slot: ClassAd, scratch: str, config: PoolConfig) -> Launch:
    """A run's launch, with no folder for checkpoints yet. Raises ValueError for a bad ad."""
    ad = run.ad
    environment = _default_environment(run, scratch) | arguments.job_environment(ad)
    environment |= {MARKER: run.id, "_CONDOR_SCRATCH_DIR": scratch, "_CONDOR_SLOT": run.slot}
    environment["_CONDOR_JOB_AD"] = f"{scratch}/.job.ad"
    environment["_CONDOR_MACHINE_AD"] = f"{scratch}/.machine.ad"
    if _may_have_gpus(config):
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(run.gpus)
        # The numbers are nvidia-smi's, and CUDA would otherwise put the fastest device first.
        environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    keeps_output = ad.value("EraseOutputAndErrorOnRestart") is False or ad.flag(
        "WantFTOnCheckpoint"
    )
    transfer = _transfer(ad, config.transfer)
    container = _container(run, slot, config.transfer) if wants_container(ad) else None
    if transfer and container and transfer_method(container["image"]) not in ("", *REGISTRIES):
        transfer["inputs"].append(container["image"])
        container["image"] = file_name(container["image"])
    if proxy := ad.string("x509userproxy"):
        # A renewal changes the original, but a container sees only the copy.
        environment["X509_USER_PROXY"] = (
            f"{scratch}/{file_name(proxy)}" if transfer and container else proxy
        )
    return Launch(
        uid=run.uid,
        executable=ad.string("ResolvedCmd") or ad.string("Cmd"),
        arguments=[ad.string("Cmd"), *arguments.job_arguments(ad)],
        environment=environment,
        directory=ad.string("Iwd") or "/",
        input=ad.string("In") or _DEV_NULL,
        output=ad.string("Out") or _DEV_NULL,
        error=ad.string("Err") or _DEV_NULL,
        appends=keeps_output and ad.integer("NumJobStarts") > 0,
        scratch=scratch,
        ads={".job.ad": _long_form(ad), ".machine.ad": _long_form(slot)},
        transfer=transfer,
        checkpoints=_checkpoints(ad),
        container=container,
    )


def soft_kill_signal(ad: ClassAd) -> int:
    special = _KILL_SIGNALS.get(JobStatus(ad.integer("JobStatus")), "KillSig")
    value = ad.value(special if special in ad else "KillSig")
    with suppress(KeyError, ValueError):
        text = str(value).upper()
        return signal.Signals(int(text)) if text.isdigit() else signal.Signals[text]
    return signal.SIGTERM


def _may_have_gpus(config: PoolConfig) -> bool:
    """The slots cannot tell: after a restart, jobs may start before nvidia-smi has answered."""
    machines = config.machines.values()
    return any(each.gpus for each in machines) if machines else bool(shutil.which("nvidia-smi"))


def _default_environment(run: Run, scratch: str) -> dict[str, str]:
    cpus = run.ad.number("CpusProvisioned") or run.ad.number("RequestCpus") or 1
    defaults = dict.fromkeys(_THREAD_COUNTS, str(max(1, math.ceil(cpus))))
    defaults |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch)
    defaults |= {
        "PATH": DEFAULT_PATH,
        "BATCH_SYSTEM": "HTCondor",
        "_CONDOR_JOB_IWD": run.ad.string("Iwd"),
    }
    with suppress(KeyError):
        account = pwd.getpwuid(run.uid)
        defaults |= {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
    return defaults


def _long_form(ad: ClassAd) -> str:
    return next(write_ads([ad])).removesuffix("\n")


def _listed(ad: ClassAd, attribute: str) -> list[str] | None:
    return arguments.file_list(ad.string(attribute)) if attribute in ad else None


def _transfer(ad: ClassAd, config: TransferConfig) -> Transfer | None:
    mode = ad.string("ShouldTransferFiles").upper()
    is_needed = any(map(ad.string, _NAMING_FILES)) or wants_container(ad)
    if mode == "NO" or not (mode == "YES" or is_needed):
        return None
    inputs, image = _listed(ad, "TransferInput") or [], ad.string("ContainerImageFullPath")
    if image in inputs and not transfer_method(image):
        # An image on this machine is used where it is.
        inputs.remove(image)
    inputs += filter(None, [ad.string("x509userproxy")])
    is_picky = ad.string("WhenToTransferOutput").upper() == "ON_SUCCESS"
    # HTCondor ignores the remaps of a job that has a destination.
    remaps = "" if ad.string("OutputDestination") else ad.string("TransferOutputRemaps")
    return Transfer(
        executable=ad.value("TransferExecutable") is not False,
        inputs=inputs,
        outputs=_listed(ad, "TransferOutput"),
        remaps=arguments.remap_table(remaps),
        destination=ad.string("OutputDestination") or ad.string("OutputDirectory"),
        keeps_relative_paths=ad.flag("PreserveRelativePaths"),
        success_code=ad.integer("JobSuccessExitCode") if is_picky else None,
        plugins=dict(config.plugins),
        own_plugins=arguments.transfer_plugins(ad.string("TransferPlugins")),
        stall_timeout=config.stall_timeout,
        time_limit=config.time_limit,
    )


def _checkpoint_exit_code(ad: ClassAd) -> int | None:
    if ad.flag("SuccessCheckpointExitBySignal"):
        return -ad.integer("SuccessCheckpointExitSignal") or None
    # HTCondor's default is 0, with which a job that succeeds is executed again without end.
    return ad.integer("SuccessCheckpointExitCode") if "SuccessCheckpointExitCode" in ad else None


def _checkpoints(ad: ClassAd) -> Checkpoints | None:
    code = _checkpoint_exit_code(ad) if ad.flag("WantFTOnCheckpoint") else None
    on_eviction = ad.string("WhenToTransferOutput").upper() == "ON_EXIT_OR_EVICT"
    if code is None and not on_eviction:
        return None
    files = _listed(ad, "TransferCheckpoint")
    return Checkpoints(exit_code=code, on_eviction=on_eviction, files=files, folder="")


def _container(run: Run, slot: ClassAd, config: TransferConfig) -> Container:
    ad, apptainer = run.ad, shutil.which("apptainer")
    if apptainer is None:
        raise ValueError("it asks for a container, and this machine has no Apptainer")
    options = [
        f"--scratch={each}" for each in re.findall(r"[^\s,]+", ad.string("MountUnderScratch"))
    ]
    options += ["--nv"] * bool(run.gpus)
    options += ["--net", "--network=none"] * (ad.string("DockerNetworkType") == "none")
    is_docker = ad.flag("WantDocker") and not ad.flag("DockerOverrideEntrypoint")
    return Container(
        apptainer=os.path.abspath(apptainer),
        image=_image(ad, slot),
        uses_entry_point=is_docker or not ad.string("Cmd"),
        target=ad.string("ContainerTargetDir"),
        options=options,
        time_limit=config.time_limit,
    )


def _image(ad: ClassAd, slot: ClassAd) -> str:
    """A registry's URL or a path, which may be relative to the job's working directory."""
    image, source = ad.string("ContainerImage"), ad.string("ContainerImageFullPath")
    if image and not transfer_method(source) and image == file_name(source.rstrip("/")):
        return os.path.join(ad.string("Iwd"), source)
    if not image and (name := ad.string("DockerImage")):
        return name if transfer_method(name) else f"docker://{name}"
    with suppress(BudgetExceeded):
        value = image or evaluate(Expr("MY.SingularityImage"), ad, slot)
        if value and isinstance(value, str):
            return value
    raise ValueError("it asks for a container, but names no image")
