"""Choosing a pool, and logging in to it."""
