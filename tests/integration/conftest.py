"""Only the tests in this folder can ask for a daemon, so `make test-fast` never starts one."""

from tests.support.embedded import daemon, start_daemon
from tests.support.real_condor import condor, shared_condor, start_condor
from tests.support.shared_pool import shared_folder
from tests.support.sshd import sshd, start_sshd
from tests.support.web_server import web

__all__ = [
    "condor", "daemon", "shared_condor", "shared_folder", "sshd", "start_condor", "start_daemon",
    "start_sshd", "web",
]  # fmt: skip
