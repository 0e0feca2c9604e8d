"""A live pool's watchdog. `decisions` and `problems` are pure; `rounds` is the shell."""
