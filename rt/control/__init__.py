"""How one process reads and changes the live run of another, and the microphone that runs in the background."""
