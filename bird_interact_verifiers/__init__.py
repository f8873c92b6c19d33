"""The taskset `bird-interact-verifiers`. verifiers finds a plugin only as a top-level package."""

from bird_interact.trainers.verifiers import BirdInteractEnv, BirdInteractHarness, BirdInteractTaskset

__all__ = ["BirdInteractEnv", "BirdInteractHarness", "BirdInteractTaskset"]
