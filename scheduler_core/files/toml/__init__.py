"""What our TOML files share: pool.toml, watchdog.toml, settings and themes."""
