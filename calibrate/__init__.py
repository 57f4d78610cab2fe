"""Samples in, numbers out."""
