"""The jobs of a past period, run again under other settings."""
