"""The example data that ships with the package."""

from pathlib import Path


def example_folder() -> Path:
    package = Path(__file__).parent.parent
    in_wheel = package / "example_data"
    return in_wheel if in_wheel.is_dir() else package.parent / "data" / "example"
