"""The piano model."""
