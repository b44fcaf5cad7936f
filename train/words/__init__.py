"""Fits the weights of the second look at a spoken command."""
