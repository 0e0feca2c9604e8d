"""The process that touches one user's paths for the daemon, with that user's rights only."""

import os
import signal
import stat
import sys
from contextlib import suppress

from scheduler_core.backends.local.accounts import become
from scheduler_core.backends.local.processes import signal_on_parents_death
from scheduler_core.wire.frames import Message, pack, read_message

_REPEAT_SEARCH_BYTES = 4 * 1024**2


def append_to_log(path: str, text: bytes, *, may_be_written: bool) -> None:
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY
    with open(os.open(path, flags, 0o666), "ab") as log:
        status = os.fstat(log.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file")
        if may_be_written:
            start = max(0, status.st_size - len(text) - _REPEAT_SEARCH_BYTES)
            if text in os.pread(log.fileno(), status.st_size - start, start):
                return
        log.write(text)


def answer(request: Message) -> Message:
    try:
        if "resolve" in request:
            return {"paths": [os.path.realpath(path) for path in request["resolve"]]}
        text = os.fsencode(request["text"])
        append_to_log(request["log"], text, may_be_written=request["may_be_written"])
    except (OSError, ValueError) as error:
        return {"problem": getattr(error, "strerror", None) or str(error)}
    return {}


def serve(uid: int) -> None:
    try:
        become(uid)
        refusal = None
    except OSError as error:
        refusal = {"problem": error.strerror}
    # A change of uid clears this setting, so it comes second.
    signal_on_parents_death(signal.SIGKILL)
    while True:
        request = read_message(sys.stdin.buffer)
        sys.stdout.buffer.write(pack(refusal or answer(request)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(int(sys.argv[1]))
    os._exit(0)
