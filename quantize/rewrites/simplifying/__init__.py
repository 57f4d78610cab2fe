"""Rules that are good for every target."""
