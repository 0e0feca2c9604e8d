"""Rules on machines and their slots, as a startd has them."""
