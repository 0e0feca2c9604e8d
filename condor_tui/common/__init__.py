"""Small helpers for both the command line and the console."""
