"""What a failed file transfer means, by its step and its error."""

from scheduler_core.diagnosis.analysis.hold_reasons.facts import TransferStep
from scheduler_core.diagnosis.analysis.hold_reasons.meaning import DENIED, FULL, MISSING, Meaning

_FAILED = "its {direction} {file} could not be transferred by the plug-in{on}{why}"
_UNREAD = "its {direction} file {file} could not be read{on}{why}"
_UNWRITTEN = "its {direction} file {file} could not be written{on}{why}"
_RUNS_AGAIN = "A release runs the job again."
#: An HTTP status, but no size, time, address or file name that has the same digits.
_STATUS = (
    r"(?:^|error:? |status(?: code)?:? |returned |HTTP[ /\d.]* |: )(?P<status>{})\b"
    r"(?![.:/-]\w| (?:bytes|[kmg]i?b|ms|(?:milli)?seconds|files|of)\b)"
)
_NO_ROOM_FOR_INPUT = Meaning(
    "No room for input", _UNWRITTEN,
    "See that RequestDisk covers the input and that the machine has room. Then release it.",
    when=FULL, attribute="RequestDisk",
)  # fmt: skip

TRANSFER_MEANINGS: dict[int | TransferStep, tuple[Meaning, ...]] = {
    TransferStep.READ_INPUT: (
        Meaning(
            "Input file is missing",
            "its input file {file} does not exist{on}",
            "Put the file there, or correct its path in the job, and then release it.",
            recurs=True, when=MISSING, attribute="TransferInput",
        ),
        Meaning(
            "Input file may not be read", _UNREAD,
            "Let the job's owner read the file and enter its folders, and then release it.",
            recurs=True, when=DENIED, attribute="TransferInput",
        ),
        Meaning(
            "Input is a link to a folder",
            "its input {file} is a symbolic link to a folder{on}, which is not transferred",
            "Replace the link with a copy, or send an archive, and then release the job.",
            recurs=True, when="symlinks to directories", attribute="TransferInput",
        ),
        # A copy that fails is reported as a failure to read, but only its writing can lack room.
        _NO_ROOM_FOR_INPUT,
        Meaning(
            "Input file could not be read", _UNREAD,
            "Check that the job's owner can read the file there, and then release it.",
            attribute="TransferInput",
        ),
    ),
    TransferStep.WRITE_INPUT: (
        _NO_ROOM_FOR_INPUT,
        Meaning(
            "Input file could not be written", _UNWRITTEN,
            "Look for two inputs of the same name.",
            when="file exists|is a directory|not a directory", attribute="TransferInput",
        ),
        Meaning(
            "Input file could not be written", _UNWRITTEN,
            "That machine's StarterLog has more.", attribute="TransferInput",
        ),
    ),
    TransferStep.READ_OUTPUT: (
        Meaning(
            "Output file is missing",
            "its output file {file} does not exist{on}",
            "The job did not leave that file: read its stderr for an early failure, and check the "
            "name in transfer_output_files.",
            when=MISSING, attribute="TransferOutput",
        ),
        Meaning(
            "Output is a link to a folder",
            "its output {file} is a symbolic link to a folder{on}, which is not transferred",
            "Have the job remove the link, or name the folder itself in transfer_output_files.",
            recurs=True, when="symlinks to directories", attribute="TransferOutput",
        ),
        Meaning(
            "Output file could not be read", _UNREAD,
            f"See that the job leaves the file readable. {_RUNS_AGAIN}",
            attribute="TransferOutput",
        ),
    ),
    TransferStep.WRITE_OUTPUT: (
        Meaning(
            "Folder for output is missing",
            "its output file {file} could not be written{on}, as its folder does not exist",
            "Make the folder, or correct the path in output, error or transfer_output_remaps. "
            f"{_RUNS_AGAIN}",
            recurs=True, when=MISSING, attribute="TransferOutputRemaps",
        ),
        Meaning(
            "No room for output", _UNWRITTEN,
            f"Free space or quota where the file goes. {_RUNS_AGAIN}",
            recurs=True, when=FULL, attribute="Iwd",
        ),
        Meaning(
            "Output file may not be written", _UNWRITTEN,
            f"Let the job's owner write there; on AFS, renew the token. {_RUNS_AGAIN}",
            recurs=True, when=DENIED, attribute="Iwd",
        ),
        Meaning(
            "Output file or its folder is too large", _UNWRITTEN,
            "On AFS, that error means that the folder has too many entries: empty or split it. "
            f"Elsewhere, the file is over a limit on size. {_RUNS_AGAIN}",
            recurs=True, when="file too large", attribute="Iwd",
        ),
        Meaning(
            "Output file could not be written", _UNWRITTEN,
            f"Check that the job's owner can write that file. {_RUNS_AGAIN}", attribute="Iwd",
        ),
    ),
    TransferStep.PLUGIN: (
        Meaning(
            "No plug-in for {direction} URL", _FAILED,
            "Correct the URL's scheme, or require machines that have a plug-in for it.",
            when="(?P<error>plugin for type \\S+ not found|URL transfers are disabled"
            "|plugin \\S+ (is not operational|not allowed)|No plugin table)",
        ),
        Meaning(
            "{direction} URL is in no namespace",
            "its {direction} {file} was not found by the plug-in{on} (404: No namespace has that "
            "path)",
            "Correct the URL, minding its letter case. If it is right, the federation's director "
            "was at fault, and a release may do.",
            when="no namespace found",
        ),
        Meaning(
            "{direction} URL was not found",
            "its {direction} {file} was not found by the plug-in{on} (HTTP {status})",
            "Correct the URL, or put in place what it names, and then release it.",
            recurs=True, when=_STATUS.format("404|410"),
        ),
        Meaning(
            "{direction} URL already exists",
            "its {direction} could not be uploaded, as {file} already exists",
            f"Remove that object, or give the output another name. {_RUNS_AGAIN}",
            recurs=True, when="object already exists",
        ),
        Meaning(
            "{direction} URL was refused",
            "access to its {direction} {file} was refused to the plug-in{on} (HTTP {status})",
            "Check the URL, the file's permissions and the job's token, and then release it.",
            recurs=True, when=_STATUS.format("401|403"),
        ),
        Meaning(
            "{direction} URL's server failed",
            "the server of its {direction} {file} gave an error to the plug-in{on} (HTTP {status})",
            "Try the URL by hand, and release the job once that works.",
            when=_STATUS.format("429|50[0234]"),
        ),
        Meaning(
            "{direction} URL's host is unknown", _FAILED,
            "Correct the host's name. If it is right, the machine's DNS failed, so release it.",
            when=r"(?P<error>(could not|couldn't) resolve \w+:? '?[\w.-]*\w'?"
            "|lookup [^:]*: no such host)",
        ),
        Meaning(
            "{direction} URL's transfer did not complete", _FAILED,
            "If the URL is right, a release may do. If it fails again, tell those who run the "
            "server or the cache.",
            when="(?<![^:;])(?P<error>[^:;]*(timed out|timeout|lack of progress|too slow"
            "|no progress|connection (reset|refused)|(failed to|couldn't) connect|unexpected EOF"
            "|does not match expected size|checksum mismatch).*?(?=\\. |;|$))",
        ),
        Meaning(
            "{direction} URL needs a credential", _FAILED,
            "Give the job a valid token for that URL, and then release it.",
            recurs=True,
            when=r"(?<![^:;])(?P<error>[^:;]*(\b(find|generate|get|acquire)[\w ]* token"
            r"|token[\w ]* expired|credential is required)[^:;]*)",
        ),
        Meaning(
            "No room for {direction}", _FAILED,
            "Free space or quota where the file goes, and then release the job.", when=FULL,
        ),
        Meaning(
            "{direction} URL's file could not be opened", _FAILED,
            "Check the path. For a file:// URL, see that the machine mounts its file system.",
            when="(could not|couldn't) open file|can't open",
        ),
        Meaning(
            "{direction} URL failed", _FAILED,
            "Try the URL by hand from an execute node. If it works, release the job.",
        ),
    ),
    TransferStep.OTHER: (
        Meaning(
            "Remaps form a cycle", "its file remaps lead from {name} back to the same name",
            "Correct transfer_output_remaps, whose results are remapped again, and release it.",
            recurs=True, when=r"in a cycle: .*?<\d+: (?P<name>[^<>]+)>.*<\d+: (?P=name)>",
            attribute="TransferOutputRemaps",
        ),
        # HTCondor takes a step for each folder of a path, and calls too many steps a cycle.
        Meaning(
            "Path is too deep to remap",
            "the path of its {direction} {name} has more folders than MAX_REMAP_RECURSIONS allows",
            f"Use a shallower folder, or raise MAX_REMAP_RECURSIONS. {_RUNS_AGAIN}",
            recurs=True, attribute="Iwd",
            when=r"in a cycle: (?:<0: _condor_\w+>)?<\d: (?:[^<>]*/)?(?P<name>[^<>/]+)>",
        ),
        Meaning(
            "{direction} could not be transferred",
            "its {direction} {file} could not be transferred{on}{why}",
            "The ShadowLog and the StarterLog have more.",
        ),
    ),
}  # fmt: skip
