"""From a float graph and samples to a quantized graph that is legal on a target."""
