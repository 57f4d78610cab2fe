"""Respelling the validated model as a Circle file."""
