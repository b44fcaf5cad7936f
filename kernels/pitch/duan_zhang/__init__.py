"""Duan and Zhang's multi-pitch estimator."""
