"""A graph as a LADSPA library that holds no Python."""
