"""One job over time: its files as they grow, its events, and its timeline."""
