"""Trains the note networks on audio that it renders from single notes."""
