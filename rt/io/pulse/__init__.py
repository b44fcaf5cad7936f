"""The virtual microphone, on PulseAudio and PipeWire."""
