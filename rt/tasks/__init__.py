"""Whole jobs on arrays and files."""
