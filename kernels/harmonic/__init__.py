"""Notes as harmonic sounds: the separator."""
