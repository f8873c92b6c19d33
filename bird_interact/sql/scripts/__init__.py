"""Dumps and shell scripts, read into steps."""
