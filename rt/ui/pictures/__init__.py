"""The pictures that `--plot` and the demo draw."""
