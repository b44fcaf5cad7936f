"""Runs over files as the command line shows them: with progress, remarks and a picture."""
