"""Get a PyTorch model onto an NPU."""
