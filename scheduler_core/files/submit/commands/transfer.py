"""A job's files: its three streams, its log, and what is copied to and from its scratch folder."""

import os

from scheduler_core.files.macros.lines import excerpt
from scheduler_core.files.platform import platform_attributes
from scheduler_core.files.submit.arguments import file_list, remap_table, transfer_plugins
from scheduler_core.files.submit.commands.container import transferred_image
from scheduler_core.files.submit.commands.executable import executable_kilobytes, folder_of
from scheduler_core.files.submit.commands.known import copied, each_copied
from scheduler_core.files.submit.description import Attributes, Description, given
from scheduler_core.support.urls import transfer_method

_INPUT_FILES = ("transfer_input_files", "transferinputfiles")
_REMAPS = ("transfer_output_remaps", "transferoutputremaps")
_WHEN = ("when_to_transfer_output", "whentotransferoutput")
_PLUGINS = ("transfer_plugins", "transferplugins")
_DESTINATION = ("output_destination", "outputdestination")
_DIRECTORY = ("output_directory", "outputdirectory")
_CHECKPOINT_FILES = ("transfer_checkpoint_files", "transfercheckpoint")
_CHECKPOINT_CODE = ("checkpoint_exit_code", "successcheckpointexitcode")
_OUTPUT_FILES = ("transfer_output_files", "transferoutputfiles")
_SHOULD = ("should_transfer_files", "shouldtransferfiles")
_OTHER_MODES = {"TRUE": "YES", "ALWAYS": "YES", "FALSE": "NO", "NEVER": "NO", "AUTO": "IF_NEEDED"}
_OTHER_MOMENTS = {"ALWAYS": "ON_EXIT_OR_EVICT", "ONEXIT": "ON_EXIT", "ONSUCCESS": "ON_SUCCESS"}
STREAMS = (_INPUT, _OUTPUT, _ERROR) = ("input", "stdin"), ("output", "stdout"), ("error", "stderr")
LOG = ("log", "userlog")
_DEV_NULL = "/dev/null"
_SAME_FILES = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"


def _path(job: Description, name: str) -> str:
    return name if name.startswith("/") else f"{folder_of(job)}/{name}"


def _kilobytes(job: Description, keys: tuple[str, ...], name: str) -> int:
    path = _path(job, name)
    size = 0 if transfer_method(name) else job.kilobytes(path)
    if size is None and job.can_check(path):
        raise job.error(keys, f"there is no file {excerpt(path)}")
    return size or 0


def _written(job: Description, *keys: str) -> str:
    name = job.text(*keys)
    if name and job.checks_files:
        path = _path(job, name)
        parent = path.rpartition("/")[0] or "/"
        if job.can_check(parent) and not job.is_folder(parent):
            raise job.error(keys, f"there is no folder {excerpt(parent)}")
        if os.path.isdir(path):
            raise job.error(keys, f"{excerpt(path)} is a folder")
    return name


def event_log(job: Description) -> Attributes:
    name = _written(job, *LOG)
    return {"UserLog": _path(job, name)} if name else {}


def input_files(job: Description) -> Attributes:
    names = file_list(job.unquoted(*_INPUT_FILES))
    size = sum(_kilobytes(job, _INPUT_FILES, name) for name in names)
    if image := transferred_image(job):
        # As in HTCondor, an image need not exist before the job starts.
        names.append(image)
        size += job.kilobytes(_path(job, image)) or 0
    if name := job.text(*_INPUT):
        size += _kilobytes(job, _INPUT, name)
    usage = job.size(1024, "disk_usage", "diskusage") or size + executable_kilobytes(job)
    return given(TransferInput=",".join(names), DiskUsage=usage)


def output_files(job: Description) -> Attributes:
    # An empty list, written "", asks for no files at all.
    if not job.text(*_OUTPUT_FILES):
        return {}
    return {"TransferOutput": ",".join(file_list(job.unquoted(*_OUTPUT_FILES)))}


def output_place(job: Description) -> Attributes:
    url, folder = job.unquoted(*_DESTINATION), job.unquoted(*_DIRECTORY)
    if url and folder:
        raise job.error(_DIRECTORY, "it cannot be used with output_destination")
    if url and not transfer_method(url):
        raise job.error(_DESTINATION, "it must be a URL; for a folder, write output_directory")
    return given(OutputDestination=url, OutputDirectory=folder and _path(job, folder))


def _methods_of_slot(job: Description) -> list[str]:
    """The schemes of the job's URLs, except those for which it brings its own plug-in."""
    remapped = remap_table(job.unquoted(*_REMAPS)).values()
    names = [*file_list(job.unquoted(*_INPUT_FILES)), *remapped, job.unquoted(*_DESTINATION)]
    own = job.parsed(_PLUGINS, transfer_plugins, job.unquoted(*_PLUGINS))
    return sorted({*map(transfer_method, [*names, transferred_image(job)])} - {"", *own})


def plugins(job: Description) -> Attributes:
    own = job.unquoted(*_PLUGINS)
    return given(TransferPlugins=own, WantTransferPluginMethods=",".join(_methods_of_slot(job)))


def checkpoints(job: Description) -> Attributes:
    code = job.integer(*_CHECKPOINT_CODE)
    if code is not None and not 0 <= code <= 255:
        raise job.error(_CHECKPOINT_CODE, "an exit code lies between 0 and 255")
    made = given(SuccessCheckpointExitCode=code, WantFTOnCheckpoint=code is not None or None)
    # An empty list, written "", asks for no files at all.
    listed = {"TransferCheckpoint": job.unquoted(*_CHECKPOINT_FILES)}
    return made | listed if job.text(*_CHECKPOINT_FILES) else made


def transfer_clauses(job: Description, mentioned: set[str]) -> list[str]:
    """What the job's transfers ask of a slot."""
    mode, checks_domain = _mode_of(job), "filesystemdomain" in mentioned
    methods = [] if "hasfiletransferpluginmethods" in mentioned else _methods_of_slot(job)
    tests = ["TARGET.HasJobTransferPlugins" if job.text(*_PLUGINS) else "TARGET.HasFileTransfer"]
    tests += (f'stringListIMember("{m}",TARGET.HasFileTransferPluginMethods)' for m in methods)
    clauses = [f"({' && '.join(tests)})"]
    if mode == "NO":
        clauses = [] if checks_domain else [_SAME_FILES]
    elif not mentioned.isdisjoint(("hasfiletransfer", "hasjobtransferplugins")):
        clauses = []
    elif mode == "IF_NEEDED" and not (checks_domain or methods):
        clauses = [f"({_SAME_FILES} || {clauses[0]})"]
    if job.text(*_CHECKPOINT_CODE) and "hasselfcheckpointtransfers" not in mentioned:
        clauses.append("TARGET.HasSelfCheckpointTransfers")
    return clauses


def _mode_of(job: Description) -> str:
    """YES, NO or IF_NEEDED."""
    mode = job.choice(("YES", "NO", "IF_NEEDED", *_OTHER_MODES), *_SHOULD)
    default = "YES" if _when_of(job) == "ON_EXIT_OR_EVICT" else "IF_NEEDED"
    return _OTHER_MODES.get(mode, mode) or default


def _when_of(job: Description) -> str:
    when = job.choice(("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS", *_OTHER_MOMENTS), *_WHEN)
    return _OTHER_MOMENTS.get(when, when)


def mode(job: Description) -> Attributes:
    should, when = _mode_of(job), _when_of(job)
    if should == "NO":
        for keys in (_INPUT_FILES, _OUTPUT_FILES, _WHEN):
            if job.text(*keys):
                raise job.error(keys, "it contradicts should_transfer_files = NO")
        if transferred_image(job):
            raise job.error(_SHOULD, "NO needs transfer_container = false")
    if should == "IF_NEEDED" and when == "ON_EXIT_OR_EVICT":
        raise job.error(_WHEN, "ON_EXIT_OR_EVICT needs should_transfer_files = YES")
    return given(
        ShouldTransferFiles=should,
        WhenToTransferOutput=None if should == "NO" else when or "ON_EXIT",
        FileSystemDomain=None if should == "YES" else platform_attributes()["FileSystemDomain"],
    )


STEPS = [
    copied("In", Description.text, *_INPUT, default=_DEV_NULL),
    copied("Out", _written, *_OUTPUT, default=_DEV_NULL),
    copied("Err", _written, *_ERROR, default=_DEV_NULL),
    event_log,
    mode,
    input_files,
    output_files,
    copied("TransferOutputRemaps", Description.unquoted, *_REMAPS),
    output_place,
    plugins,
    checkpoints,
    *each_copied(
        Description.flag,
        preserve_relative_paths="PreserveRelativePaths",
        erase_output_and_error_on_restart="EraseOutputAndErrorOnRestart",
    ),
]
