"""The columns of tables, for the command line, the console and export."""
