"""The note networks."""
