"""The enhancer that knows a voice: a model of clean speech, moved to the speaker and then into the noise."""
