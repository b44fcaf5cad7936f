"""Compares noise trackers on speech in known noise, after Taghia and others (ICASSP 2011)."""
