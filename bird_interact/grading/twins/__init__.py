"""Twins: small hidden databases on which an answer must agree with the solution."""
