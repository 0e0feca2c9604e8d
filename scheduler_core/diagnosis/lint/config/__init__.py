"""Lint for a configuration. `configuration` reads the files and runs the checks beside it."""
