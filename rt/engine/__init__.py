"""The audio thread, the schedules that it runs, and Python's end of it."""
