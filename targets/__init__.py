"""What hardware can do: the target schema, and one folder per vendor."""
