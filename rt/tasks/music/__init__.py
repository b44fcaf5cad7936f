"""Separation, pitches and transcription."""
