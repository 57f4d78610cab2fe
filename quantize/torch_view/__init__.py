"""A differentiable, batched view of the graph. It serves the search; only ONNX Runtime ever judges."""

import os

# Both are read when PyTorch starts. Threads that spin slow a shared machine tenfold, and large pages spare faults.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
