from tests.support.scripted_pool import scripted  # noqa: F401
