"""What each tensor's rounding and clipping cost: a cheap local estimate, and one from gradients."""
