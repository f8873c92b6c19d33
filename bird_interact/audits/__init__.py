"""Checks of tasks, of users and of this machine."""
