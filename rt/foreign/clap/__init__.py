"""The host of CLAP plugins."""
