"""Voice profiles: how one is learned, and the file that keeps it."""
