"""Which plugins feed which: descriptions that hold no running state."""
