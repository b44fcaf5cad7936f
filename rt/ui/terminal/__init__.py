"""The terminal view of a live run."""
