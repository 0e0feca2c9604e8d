"""The record of every change to a pool, and undoing one."""
