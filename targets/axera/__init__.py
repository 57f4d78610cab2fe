"""Axera, through Pulsar2."""
