"""What the screens show, as plain data. Nothing here needs a terminal, or imports Textual."""
