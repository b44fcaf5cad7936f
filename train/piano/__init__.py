"""How the starting instruments of the piano model are made."""
