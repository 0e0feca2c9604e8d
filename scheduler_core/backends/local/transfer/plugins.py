"""HTCondor's protocol for file transfer plug-ins, in its versions 1, 2 and 4."""

import os
import subprocess
import tempfile
from pathlib import Path

from scheduler_core.backends.local.launch import Launch
from scheduler_core.classad import ClassAd, read_ads, to_text

#: A plug-in writes over the start of its result file, so that it can report a full disk.
_ROOM_FOR_A_RESULT = 1024


class UrlFailed(Exception):
    def __init__(self, url: str, error: str, status: int = 1) -> None:
        self.url, self.error, self.status = url, error, status


def load_code() -> None:
    """Read an ad of each form now, since the readers and the parser are loaded on first use."""
    for text in ("[a = {1}]", "a = {1}"):
        read_ads(text).ads[0].value("a")


def run_plugin(
    program: str, pairs: list[tuple[str, str]], launch: Launch, *, is_upload: bool
) -> None:
    """Have a plug-in move each pair of a URL and a path. Raises UrlFailed."""

    def run(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [program, *arguments],
            cwd=launch["scratch"],
            env=launch["environment"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    try:
        # As in HTCondor, a job's own plug-in is not asked, and must speak version 2.
        is_own = os.path.dirname(program) == launch["scratch"]
        abilities = () if is_own else read_ads(run("-classad").stdout).ads
        if not (is_own or any(ad.flag("MultipleFileSupport") for ad in abilities)):
            for url, path in pairs:
                _check(url, run(path, url) if is_upload else run(url, path))
            return
        with tempfile.TemporaryDirectory(prefix=".condor_plugin", dir=launch["scratch"]) as folder:
            requests, results = Path(folder, "in"), Path(folder, "out")
            ads = (ClassAd({"Url": url, "LocalFileName": path}) for url, path in pairs)
            requests.write_bytes(os.fsencode("\n".join(map(to_text, ads))))
            results.write_text(" " * _ROOM_FOR_A_RESULT * len(pairs))
            done = run("-infile", str(requests), "-outfile", str(results), *["-upload"] * is_upload)
            answers = read_ads(results.read_text(errors="replace"), "its result").ads
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UrlFailed(pairs[0][0], f"plugin {program} is not operational: {cause}") from None
    for answer in answers:
        if not answer.flag("TransferSuccess"):
            url, problem = (
                answer.string("TransferUrl") or pairs[0][0],
                answer.string("TransferError"),
            )
            raise UrlFailed(url, problem or "the plug-in gave no reason", abs(done.returncode) or 1)
    _check(pairs[0][0], done)
    if len(answers) < len(pairs):
        raise UrlFailed(pairs[len(answers)][0], "the plug-in gave no result for it")


def _check(url: str, done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        problem = f"the plug-in ended with status {done.returncode}"
        raise UrlFailed(url, f"{problem}: {said}" if said else problem, abs(done.returncode))
