"""From a source's options to an open Pool."""
