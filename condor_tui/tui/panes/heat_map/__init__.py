"""The heat map of the pool's machines."""
