"""A message is a JSON object, after four bytes that give its length."""

import json
from typing import IO, Any, TypeAlias

Message: TypeAlias = dict[str, Any]

#: Raised when a change would make an older peer misread a message. Added keys need no new version.
VERSION = 1
HEADER_BYTES = 4
#: How often a worker renews its runs' leases.
HEARTBEAT_SECONDS = 0.5


def pack(message: Message) -> bytes:
    body = json.dumps(message, separators=(",", ":")).encode()
    return len(body).to_bytes(HEADER_BYTES) + body


def unpack(body: bytes) -> Message:
    """Raises ValueError."""
    try:
        message = json.loads(body)
    except RecursionError:
        raise ValueError("the message nests too deeply") from None
    if not isinstance(message, dict):
        raise ValueError("the message is not a JSON object")
    return message


def read_message(stream: IO[bytes]) -> Message:
    """Raises EOFError if the stream ends first."""
    size = int.from_bytes(_read_exactly(stream, HEADER_BYTES))
    return unpack(_read_exactly(stream, size))


def _read_exactly(stream: IO[bytes], count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (more := stream.read(count - len(data))):
            raise EOFError
        data += more
    return data
