"""`convert regress`: run a suite of conversions, compare it with a baseline, and say what got worse and why."""
