"""Exact rewrites that make a graph easier to quantize. They expect `prepare_constants` to have run."""
