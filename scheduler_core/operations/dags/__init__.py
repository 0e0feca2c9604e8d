"""Reading a DAG's run from a pool, and reporting on it."""
