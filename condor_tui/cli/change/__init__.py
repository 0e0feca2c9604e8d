"""The commands that change a pool."""
