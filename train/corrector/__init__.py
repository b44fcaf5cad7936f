"""Trains the separator's corrector on music that it renders."""
