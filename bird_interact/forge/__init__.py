"""Making tasks from a database."""
