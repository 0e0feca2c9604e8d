"""Adding a reading of a live pool to its recording."""
