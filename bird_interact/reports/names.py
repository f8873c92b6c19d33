"""Short names for runs that are shown together."""

import os
from collections.abc import Sequence
from pathlib import Path

from bird_interact.core.errors import InputError

MOST_RUNS = 20


def run_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name, with as many of its parents as tell it from the others."""
    if len(folders) > MOST_RUNS:
        raise InputError(f"{len(folders)} runs are too many to show together; give at most {MOST_RUNS}")
    paths = [Path(os.path.realpath(folder)).parts for folder in folders]

    def name(parts: tuple[str, ...]) -> str:
        length = 1
        while any(other != parts and other[-length:] == parts[-length:] for other in paths):
            length += 1
        return str(Path(*parts[-length:]))

    return list(map(name, paths))
