"""What the targets support, for `convert targets` and for docs/support/."""
