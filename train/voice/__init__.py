"""How the clean-speech model of `denoise --voice` is made."""
