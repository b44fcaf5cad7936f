"""Noise trackers outside a chain: on recordings and on spectra."""
