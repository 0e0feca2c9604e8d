"""Joining this process's terminal to a paramiko channel, as `ssh -t` does."""

import os
import select
import sys
import termios
import tty

from paramiko import Channel

_STDIN, _STDOUT = 0, 1
_CHUNK = 1 << 16
_SECONDS_BETWEEN_SIZE_CHECKS = 0.2


def run_on_terminal(channel: Channel, command: str) -> None:
    """Run the command on a remote terminal, until it ends or the link drops."""
    size = os.get_terminal_size(_STDOUT)
    channel.get_pty(os.environ.get("TERM", "vt100"), *size)
    channel.exec_command(command)
    modes = termios.tcgetattr(_STDIN)
    tty.setraw(_STDIN, termios.TCSANOW)
    try:
        while True:
            sources: list[Channel | int] = [channel, _STDIN]
            ready, _, _ = select.select(sources, [], [], _SECONDS_BETWEEN_SIZE_CHECKS)
            if channel in ready:
                if not (output := channel.recv(_CHUNK)):
                    return
                sys.stdout.buffer.write(output)
                sys.stdout.buffer.flush()
            if _STDIN in ready:
                if not (keys := os.read(_STDIN, _CHUNK)):
                    return
                channel.sendall(keys)
            if size != (now := os.get_terminal_size(_STDOUT)):
                channel.resize_pty(*(size := now))
    finally:
        termios.tcsetattr(_STDIN, termios.TCSADRAIN, modes)
