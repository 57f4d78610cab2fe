"""Rules that a target file may ask for by name. Every rule in a module of this folder is in the catalogue."""
