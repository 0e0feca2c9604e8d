"""A pool's past: recording it, and showing any moment of it as a Pool."""
