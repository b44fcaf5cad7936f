"""Noise trackers outside a chain: on recordings, on spectra, and compared with each other."""
