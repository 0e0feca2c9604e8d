"""The process that touches one user's paths for the daemon, with that user's rights only."""

import errno
import os
import signal
import sys
from contextlib import suppress

from scheduler_core.backends.as_user import become
from scheduler_core.backends.local.processes import signal_on_parents_death
from scheduler_core.support.safe_files import regular_only
from scheduler_core.wire.frames import Message, pack, read_message

_REPEAT_SEARCH_BYTES = 4 * 1024**2
#: Errors that may pass, such as a full disk or quota, and are no fault of the log's path.
_PASSING_ERRORS = frozenset({
    errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.ESTALE, errno.ENFILE,
    errno.ENOMEM,
})  # fmt: skip


def append_to_log(path: str, text: bytes, *, may_be_written: bool) -> bool:
    """Append all of the text or none. Returns False if it was there already."""
    with open(path, "a+b", buffering=0, opener=regular_only) as log:
        size = os.fstat(log.fileno()).st_size
        if may_be_written:
            start = max(0, size - len(text) - _REPEAT_SEARCH_BYTES)
            if text in os.pread(log.fileno(), size - start, start):
                return False
        written = 0
        try:
            while written < len(text):
                written += log.write(text[written:])
        except OSError:
            # Half an event would spoil the next. But what another writer has added must stay.
            if written and os.fstat(log.fileno()).st_size == size + written:
                log.truncate(size)
            raise
    return True


def answer(request: Message) -> Message:
    try:
        if "resolve" in request:
            return {"paths": [os.path.realpath(path) for path in request["resolve"]]}
        text = os.fsencode(request["text"])
        is_new = append_to_log(request["log"], text, may_be_written=request["may_be_written"])
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error)
        return {"problem": problem, "may_pass": getattr(error, "errno", 0) in _PASSING_ERRORS}
    return {"is_new": is_new}


def serve(uid: int) -> None:
    try:
        become(uid)
        refusal = None
    except OSError as error:
        refusal = {"problem": error.strerror}
    # A change of uid clears the parent-death signal, so set it afterwards.
    signal_on_parents_death(signal.SIGKILL)
    while True:
        request = read_message(sys.stdin.buffer)
        sys.stdout.buffer.write(pack(refusal or answer(request)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(int(sys.argv[1]))
    os._exit(0)
