"""Running programs on another machine, over one SSH connection."""
