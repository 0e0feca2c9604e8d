"""The full-screen console. Only this package imports Textual."""
