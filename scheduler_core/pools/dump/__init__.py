"""A pool that was saved to files."""
