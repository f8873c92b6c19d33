"""Programs that run in another process, perhaps in a container. They use only the standard library."""
