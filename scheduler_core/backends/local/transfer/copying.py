"""Copying files and folders."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress


def copy_tree(source: str, destination: str, copy_file: Callable[[str, str], object]) -> None:
    if os.path.isdir(source):
        os.makedirs(destination, exist_ok=True)
        for name in os.listdir(source):
            copy_tree(os.path.join(source, name), os.path.join(destination, name), copy_file)
    else:
        copy_file(source, destination)


def replace_whole(source: str, destination: str) -> None:
    """Copy a file. One that is there stays as it is until its replacement is whole."""
    if os.path.isdir(destination) or destination.endswith("/"):
        destination = os.path.join(destination, os.path.basename(source))
    if os.path.exists(destination):
        if os.path.samefile(source, destination):
            return
        # A rename would replace a device such as /dev/null, and a file that is write-protected.
        if not os.path.isfile(destination):
            shutil.copyfile(source, destination)
            return
        if not os.access(destination, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    destination = os.path.realpath(destination)
    temporary = os.path.join(os.path.dirname(destination), f".condor-tui-{secrets.token_hex(6)}")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        shutil.copy(source, temporary)
        # Some file systems report a lack of room only at fsync.
        os.fsync(descriptor)
        os.replace(temporary, destination)
    except OSError:
        with suppress(OSError):
            os.unlink(temporary)
        raise
    finally:
        os.close(descriptor)
