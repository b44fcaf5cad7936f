"""Chains as text and in TOML files."""
