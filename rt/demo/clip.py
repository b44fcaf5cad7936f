"""The embedded clip of noisy speech."""

from pathlib import Path

CLIP = Path(__file__).parent / "clips" / "noisy_speech.flac"
