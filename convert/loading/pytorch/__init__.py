"""Everything that needs PyTorch to open or export a model."""
