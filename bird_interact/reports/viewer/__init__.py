"""A page for reading a run."""
