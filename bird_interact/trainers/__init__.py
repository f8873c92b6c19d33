"""Adapters for RL trainers. Each lies in a module of its own, and needs the extra of that name."""

from bird_interact.trainers.source import TaskSource

__all__ = ["TaskSource"]
