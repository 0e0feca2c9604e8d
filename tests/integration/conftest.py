"""Only the tests in this folder can ask for a daemon, so `make test-fast` never starts one."""

from tests.support.embedded import daemon, start_daemon
from tests.support.real_condor import condor, shared_condor, start_condor
from tests.support.sshd import sshd, start_sshd

__all__ = [
    "condor", "daemon", "shared_condor", "sshd", "start_condor", "start_daemon", "start_sshd",
]  # fmt: skip
