"""Hearing notes in audio."""
