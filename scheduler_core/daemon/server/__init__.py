"""The daemon's socket, and the requests that come through it."""
