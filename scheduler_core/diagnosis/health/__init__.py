"""The pool's own health: its daemons, its machines and its timers."""
