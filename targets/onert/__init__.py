"""The Samsung ONE runtime."""
