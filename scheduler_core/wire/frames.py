"""Where a daemon listens, and its messages: four bytes of length, and then a JSON object."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

Message: TypeAlias = dict[str, Any]

#: The protocol's version. Raise it when an older peer would misread a message, not for new keys.
VERSION = 1
HEADER_BYTES = 4
#: How often a worker renews its runs' leases.
HEARTBEAT_SECONDS = 0.5
SOCKET_NAME = "socket"


def pack(message: Message) -> bytes:
    body = json.dumps(message, separators=(",", ":")).encode()
    return len(body).to_bytes(HEADER_BYTES) + body


def unpack(body: bytes) -> Message:
    """Decode a message's body. Raises ValueError."""
    try:
        message = json.loads(body)
    except RecursionError:
        raise ValueError("the message nests too deeply") from None
    if not isinstance(message, dict):
        raise ValueError("the message is not a JSON object")
    return message


def read_message(stream: IO[bytes]) -> Message:
    """Read one message. Raises EOFError if the stream ends first."""
    size = int.from_bytes(read_exactly(stream.read, HEADER_BYTES))
    return unpack(read_exactly(stream.read, size))


def read_exactly(read: Callable[[int], bytes], count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (more := read(count - len(data))):
            raise EOFError
        data += more
    return data


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A name for the folder's socket that fits in an address's 107 bytes, however long the path."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)
