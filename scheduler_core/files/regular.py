"""Opening a file that must be a regular one."""

import errno
import os
import stat


def regular_only(path: str, flags: int) -> int:
    """An `opener` for `open`. It raises OSError where a FIFO or a device would hang the caller."""
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "it is not a regular file", path)
    return descriptor
