"""The Usage page: what jobs have used in a period, and the batches that ask for too much."""
