"""The sound that the demo plays: a clip of noisy speech, and a quartet."""
