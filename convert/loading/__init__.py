"""Model files in, one reference graph out."""
