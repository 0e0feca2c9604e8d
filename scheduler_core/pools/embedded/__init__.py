"""The client of an embedded pool's daemon."""
