"""Changing a pool from the console: preview, confirm, act."""
