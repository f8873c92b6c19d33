"""A user's own agent, grader or simulated user, found as `package.module:Name` or `file.py:Name`."""

import asyncio
import contextlib
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from bird_interact.core.errors import InputError
from bird_interact.core.settings import Settings, is_import_path


def file_of(path: str) -> Path | None:
    """The file that an import path names, if it names one and not a module."""
    place = path.rpartition(":")[0]
    return Path(place).expanduser() if is_import_path(path) and place.endswith(".py") else None


def anchored(path: str, folder: Path) -> str:
    """The same import path, with its file made absolute."""
    file = file_of(path)
    return f"{(folder / file).absolute()}:{path.rpartition(':')[2]}" if file else path


def describe_crash(error: BaseException) -> str:
    """An error of a user's code, with the last place outside ours."""
    ours = str(Path(__file__).parent)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((ours, "<", contextlib.__file__))
    ]
    return f"{error!r} at {frames[-1].filename}, line {frames[-1].lineno}" if frames else repr(error)


def _module_from_file(file: Path) -> ModuleType:
    file = file.resolve()
    name = f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        _search_last(str(file.parent))  # for the modules beside it
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_last(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def _module(path: str) -> ModuleType:
    place, file = path.rpartition(":")[0], file_of(path)
    if file and not file.is_file():
        raise InputError(f"{path}: there is no file {file}")
    try:
        if file:
            return _module_from_file(file)
        _search_last(os.getcwd())
        return importlib.import_module(place)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise InputError(
                f"{path}: there is no module {place}; install it, or name its file as file.py:Name"
            ) from None
        raise InputError(f"{path}: importing it failed: {describe_crash(error)}") from None


def source_files(path: str) -> list[Path]:
    """The module that `path` names, and the one that defines what it names."""
    module = _module(path)
    home = getattr(getattr(module, path.rpartition(":")[2], None), "__module__", "")
    names = [getattr(found, "__file__", None) for found in (module, sys.modules.get(home))]
    return [Path(name) for name in dict.fromkeys(names) if name]


def load(path: str, settings: Settings) -> Any:
    """The object that `path` names, or an instance if that is a class."""
    module, name = _module(path), path.rpartition(":")[2]
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise InputError(f"{path}: it defines no {name}; it has {', '.join(own) or 'no class or function'}")
    return instance(getattr(module, name), settings)


def instance(found: Any, settings: Settings) -> Any:
    """A class is called with nothing, or with `settings` if it takes them."""
    if not isinstance(found, type):
        return found
    try:
        return found(settings=settings) if "settings" in inspect.signature(found).parameters else found()
    except Exception as error:
        raise InputError(
            f"{found.__name__} could not be made: {describe_crash(error)}; it may take only `settings`"
        ) from None


def method_or_function(found: Any, method: str, path: str) -> Callable[[Any], Any]:
    function: Callable[[Any], Any] = getattr(found, method, found)
    if not callable(function):
        raise InputError(f"{path} must be a function, or a class with a method `{method}`")
    return function


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


@contextlib.contextmanager
def contained() -> Iterator[None]:
    """Turn what would end a task or the whole loop into an ordinary error, unless it is we who cancel."""
    try:
        yield
    except (SystemExit, StopIteration, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and _is_being_cancelled():
            raise
        raise RuntimeError(repr(error)).with_traceback(error.__traceback__) from None


def _is_being_cancelled() -> bool:
    with contextlib.suppress(RuntimeError):  # a plain thread has no loop
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0
    return False


async def call(function: Callable[[Any], Any], argument: Any) -> Any:
    """A plain function runs in a thread, so that it cannot hold up other episodes."""

    def in_thread() -> Any:
        with contained():
            return function(argument)

    with contained():
        value = function(argument) if is_async(function) else await asyncio.to_thread(in_thread)
        return await value if inspect.isawaitable(value) else value
