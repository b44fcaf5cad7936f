"""The virtual microphone, over the PulseAudio protocol, which PipeWire serves too."""
