"""The user's settings and their file. Nothing here opens a pool."""
