"""Tasks that need both a diagnosis and a Pool."""
