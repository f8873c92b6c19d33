"""SQL as text and as trees. Nothing here does I/O."""
