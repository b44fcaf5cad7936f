"""Training of the speech network."""
