"""Rules on the queue, as a schedd has them."""
