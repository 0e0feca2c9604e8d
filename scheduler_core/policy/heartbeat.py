"""What workers and the scheduler agree on. A worker imports little, to keep its forks cheap."""

#: How often a worker renews its runs' leases.
HEARTBEAT_SECONDS = 0.5
