"""Measurements that the docs quote. Each runs as `python -m benchmarks.NAME`."""
