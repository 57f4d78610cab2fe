"""Reading the samples that users have into the tensors that their model takes."""
