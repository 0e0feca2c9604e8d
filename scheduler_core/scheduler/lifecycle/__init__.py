"""Rules on one run of a job, from its start to its end."""
