"""What earlier runs of the default branch say about this one."""
