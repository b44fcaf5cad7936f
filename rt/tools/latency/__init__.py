"""Measurements of delay, load and dropouts."""
