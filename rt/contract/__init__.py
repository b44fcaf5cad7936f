"""What plugins are written to: parameters, events, jobs, and the checks of users' classes."""
