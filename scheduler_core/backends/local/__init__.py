"""Runs as processes of this machine. The worker imports little, because it forks for each run."""
