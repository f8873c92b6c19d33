"""Thin adapters to other harnesses. Each imports its harness only when it is used."""
