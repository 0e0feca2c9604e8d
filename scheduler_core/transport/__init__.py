"""Running a program or reading a file, on this machine or over SSH."""
