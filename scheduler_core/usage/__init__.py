"""What jobs have used in a period, and the requests that would have covered them."""
