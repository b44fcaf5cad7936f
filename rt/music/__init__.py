"""What notes mean: scores, the MIDI interpreter, and the models that hear notes."""
