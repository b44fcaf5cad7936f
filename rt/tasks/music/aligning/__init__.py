"""A whole recording aligned with its written score."""
