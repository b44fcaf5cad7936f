"""Prior-SNR estimates and gain rules."""
