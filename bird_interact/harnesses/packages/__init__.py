"""Task packages: exporting ours, and checking any."""

from bird_interact.harnesses.packages.spec import Layout, Spec

__all__ = ["Layout", "Spec"]
