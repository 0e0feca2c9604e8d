"""Throw-away pools, made from the folders in sample_pools/."""
