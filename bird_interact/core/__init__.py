"""Rules and data types. Nothing here does I/O."""
