"""How far one result is from another: plain functions over arrays, and what kind of result an output is."""
