"""A differentiable, batched view of the graph. It serves the search; only ONNX Runtime ever judges."""
