"""A small recogniser of the user's own words."""
