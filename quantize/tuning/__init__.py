"""Changing weights so that the quantized graph comes closer to the float one."""
