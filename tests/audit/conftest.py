from tests.support.embedded import daemon, start_daemon
from tests.support.sshd import sshd, start_sshd

__all__ = ["daemon", "sshd", "start_daemon", "start_sshd"]
