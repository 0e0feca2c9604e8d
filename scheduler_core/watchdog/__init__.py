"""A live pool's watchdog. `decisions` and `problems` are pure; `watchdog` is the shell."""
