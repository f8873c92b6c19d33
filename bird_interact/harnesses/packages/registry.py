"""The specs that are installed, and which of them a folder follows."""

from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path

from bird_interact.core.errors import InputError
from bird_interact.harnesses.packages.formats import BUILT_IN, VERIFIERS
from bird_interact.harnesses.packages.spec import Spec
from bird_interact.plugins import describe_crash

_GROUP = "bird_interact.task_specs"
_OUR_NAME = "bird-interact"
_OUR_MARKERS = ("tasks.jsonl", "bird_interact_data.jsonl")


class Registry:
    """A third party's spec that is broken is reported to `warn`, and the others go on."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._specs = {spec.name: spec for spec in (*BUILT_IN, VERIFIERS)}
        for entry in sorted(entry_points(group=_GROUP), key=lambda entry: (entry.name, entry.value)):
            try:
                spec = entry.load()
                problem = self._problem(entry.name, spec)
            except (Exception, SystemExit) as error:
                problem = describe_crash(error)
            if problem:
                warn(f"the spec {entry.name} ({entry.value}) is left out: {problem}")
            else:
                self._specs[entry.name] = spec

    def _problem(self, name: str, spec: object) -> str | None:
        if not isinstance(spec, Spec) or not isinstance(spec.marker, str):
            return "it must be a bird_interact.harnesses.packages.Spec, with a file's name as its marker"
        if spec.name != name:
            return f"it calls itself {spec.name}; give the entry point the same name"
        return "that name is taken" if name in (*self._specs, _OUR_NAME) else None

    def _follows(self, folder: Path, spec: Spec) -> bool:
        try:
            return (folder / spec.marker).is_file() and (not spec.applies or spec.applies(folder))
        except (Exception, SystemExit) as error:
            self._warn(f"the spec {spec.name} could not look at {folder}: {describe_crash(error)}")
            return False

    def find(self, path: Path, name: str | None = None) -> Path | list[tuple[Path, Spec]]:
        """Our own task file; or else the package at `path`, or the packages directly inside it."""
        if name not in (None, _OUR_NAME, *self._specs):
            raise InputError(f"there is no spec {name}; choose from {', '.join([_OUR_NAME, *self._specs])}")
        specs = [spec for spec in self._specs.values() if name in (None, spec.name)]
        our_markers = _OUR_MARKERS if name in (None, _OUR_NAME) else ()

        def spec_of(folder: Path) -> Spec | None:
            if name and specs:  # the user has said which, so `applies` is not asked
                return specs[0] if (folder / specs[0].marker).is_file() else None
            return next((spec for spec in specs if self._follows(folder, spec)), None)

        if path.is_file():
            named = [spec for spec in specs if path.name == spec.marker]
            if our_markers and (path.name in our_markers or not named):
                return path
            if not named:
                raise InputError(f"{path} is not a {name} package; give its folder")
            path, specs = path.parent, named
        if not path.is_dir():
            raise InputError(f"{path}: no such file or folder")
        ours = next((path / marker for marker in our_markers if (path / marker).is_file()), None)
        # Installing a spec must not take a folder of our tasks away from the audit.
        if (spec := spec_of(path)) and (spec in BUILT_IN or not ours):
            return [(path, spec)]
        if ours:
            return ours
        children = [child for child in sorted(path.iterdir()) if child.is_dir()]
        if inside := [(child, spec) for child in children if (spec := spec_of(child))]:
            return inside
        markers = ", ".join([*(f"{spec.marker} ({spec.name})" for spec in specs), *our_markers])
        raise InputError(f"{path} is not a task package: it holds none of {markers}")
