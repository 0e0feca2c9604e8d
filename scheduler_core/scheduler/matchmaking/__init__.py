"""Rules for which job gets which slot."""
