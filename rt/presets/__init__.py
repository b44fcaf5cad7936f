"""Chains in TOML files."""
