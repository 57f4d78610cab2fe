"""Mixed precision: what to move to 16 bits, and what that costs."""
