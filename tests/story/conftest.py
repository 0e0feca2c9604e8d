from tests.support.embedded import daemon, start_daemon  # noqa: F401
from tests.support.sshd import sshd, start_sshd  # noqa: F401
