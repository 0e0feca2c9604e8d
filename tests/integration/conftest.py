from tests.support.embedded import daemon, start_daemon

__all__ = ["daemon", "start_daemon"]
