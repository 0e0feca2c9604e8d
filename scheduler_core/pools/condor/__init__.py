"""A live HTCondor pool, driven through its own tools."""
