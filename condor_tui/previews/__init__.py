"""What a change would touch, as lines and rows for the command line and the console."""
