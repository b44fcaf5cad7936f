"""The JACK back end, which PipeWire serves too."""
