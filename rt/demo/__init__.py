"""The sound that the demo plays: a clip of noisy speech, and a quartet."""

from pathlib import Path

CLIP = Path(__file__).parent / "clips" / "noisy_speech.flac"
