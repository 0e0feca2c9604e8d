"""How a recording is stored: its tables, and ads as rows."""
