"""Loading, caching and calling compiled code."""
