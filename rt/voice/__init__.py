"""The file that keeps a voice profile."""
