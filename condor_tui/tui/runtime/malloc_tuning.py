"""Keeping a program that reads a big pool for hours from holding on to freed memory."""

import ctypes
import platform

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_BYTES_RETURNED_AT_ONCE = 2**20


def tune_malloc() -> ctypes.CDLL | None:
    """Gives glibc, if that is the C library."""
    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:
        # Use one malloc arena: each thread's would grow to the largest reply that it has read.
        glibc.mallopt(_M_ARENA_MAX, 1)
        # Return large blocks at once, or the arena would keep twice the largest reply.
        glibc.mallopt(_M_MMAP_THRESHOLD, _BYTES_RETURNED_AT_ONCE)
    return glibc
