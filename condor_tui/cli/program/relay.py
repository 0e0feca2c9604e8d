"""`condor-tui relay`: what `--ssh HOST --state DIR` runs on HOST to reach the daemon there."""

import os
import socket
import sys
from functools import partial

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus
from condor_tui.settings.source_spec import EmbeddedSource
from scheduler_core.pools import BadRequest, Unreachable
from scheduler_core.pools.embedded.connection import connect_to_daemon
from scheduler_core.wire.relay import RelayError, RelayServer

_CONNECT_SECONDS = 10


def relay(run: Invocation) -> ExitStatus:
    source = run.named_source
    if not isinstance(source, EmbeddedSource) or run.is_read_only or run.is_past:
        raise BadRequest("relay takes only --state DIR")

    def dial() -> socket.socket:
        try:
            return connect_to_daemon(source.state, _CONNECT_SECONDS)
        except Unreachable as error:
            raise RelayError(str(error)) from None

    RelayServer(partial(os.read, sys.stdin.fileno()), _write).serve(dial)
    return ExitStatus.DONE


def _write(data: bytes) -> None:
    """Write past sys.stdout, whose lock a thread might hold when the interpreter exits."""
    while data:
        data = data[os.write(sys.stdout.fileno(), data) :]
