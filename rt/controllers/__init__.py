"""MIDI controllers and the parameters that they move."""
