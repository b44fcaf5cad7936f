"""Learns the distributions of Duan and Zhang's method."""
