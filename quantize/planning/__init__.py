"""Deciding where each node runs and how each tensor is encoded, before any graph is edited."""
