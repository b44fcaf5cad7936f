"""Acoustic echo cancellation: the delay, the echo path, and what the path does not explain."""
