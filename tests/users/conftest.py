from tests.support.embedded import start_daemon

__all__ = ["start_daemon"]
