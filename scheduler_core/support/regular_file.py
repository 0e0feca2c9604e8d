"""Opening a file that must be a regular one."""

import errno
import os
import stat


def regular_only(path: str, flags: int, *, or_device: bool = False) -> int:
    """An `opener` for `open`. It raises OSError where a FIFO or a terminal would hang the caller.

    `or_device` allows such as /dev/null.
    """
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
    mode = os.fstat(descriptor).st_mode
    if not (stat.S_ISREG(mode) or (or_device and stat.S_ISCHR(mode) and not os.isatty(descriptor))):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "it is not a regular file", path)
    return descriptor
