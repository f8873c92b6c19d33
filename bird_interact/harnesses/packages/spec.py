"""What a format of task packages tells the checks. Third parties build on these two classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_SECONDS = 600


@dataclass(frozen=True)
class Layout:
    """A package whose environment is an image, and whose oracle and verifier are scripts."""

    instruction: str
    environment: Path
    verifier: Path
    oracle: Path
    image: str | None = None
    timeouts: Mapping[str, float] = field(default_factory=dict)
    cannot_run: str | None = None
    problems: Mapping[str, str | None] = field(default_factory=dict)  # the spec's own checks; None has passed


@dataclass(frozen=True)
class Spec:
    name: str
    marker: str
    read: Callable[[Path], Layout | str]  # a string says why the package has no such parts
    own_check: Callable[[Path], list[str]] | None = None  # by the format's own package; ImportError without it
    needs_oracle: bool = False
    applies: Callable[[Path], bool] | None = None  # for a marker that other folders have too
