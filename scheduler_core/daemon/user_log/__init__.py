"""Writing job event logs with the rights of each job's owner."""
