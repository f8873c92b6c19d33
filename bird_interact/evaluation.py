"""A run from Python."""
