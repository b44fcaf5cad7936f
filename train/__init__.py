"""Programs that learn the shipped models. They are not installed with the package."""
