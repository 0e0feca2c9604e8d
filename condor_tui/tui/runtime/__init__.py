"""Threads, tuning of the interpreter, and every use of Textual's private parts."""
