"""For the board: a description of the inputs and outputs, reference samples, and scoring what comes back."""
