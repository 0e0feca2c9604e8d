"""Submit files: expand one into job ads, or inspect one without submitting it."""
