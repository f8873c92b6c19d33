"""Databases that agents can be let loose on."""
