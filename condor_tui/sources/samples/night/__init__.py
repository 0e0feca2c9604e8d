"""The demo's night before: the scheduler runs it on a virtual clock, and it is recorded."""
