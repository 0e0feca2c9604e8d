"""pool.toml, the configuration of an embedded pool."""
