"""Runs the command line in the test's own process, which saves a second of imports for each command.

The command sees what it would see in a new process, and what it changes there is put back.
"""

import asyncio
import contextlib
import gc
import importlib
import logging
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
import weakref
from pathlib import Path
from unittest import mock

import pytest

import bird_interact
from bird_interact.cli.main import main
from bird_interact.llm.rate_limits import _Endpoint

_OURS = (sys.prefix, sys.base_prefix, str(Path(bird_interact.__file__).parent), str(Path(__file__).parents[2]))
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)


def run_in_process(arguments, env, timeout, cwd=".", input=""):
    """Like `subprocess.run`. An error that escapes the command is a traceback on stderr, and status 1."""
    assert threading.current_thread() is threading.main_thread(), "only the main thread can handle signals"
    with (
        tempfile.TemporaryFile("w+") as stdin,
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
    ):
        stdin.write(input)
        stdin.seek(0)
        with (
            _redirected("stdin", 0, stdin, "r"),
            _redirected("stdout", 1, stdout, "w"),
            _redirected("stderr", 2, stderr, "w", errors="backslashreplace", buffering=1),
            contextlib.chdir(cwd),
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch.object(tempfile, "tempdir", None),  # it remembers TMPDIR
            mock.patch.object(sys, "argv", ["bird-interact", *arguments]),
            mock.patch.multiple(_Endpoint, known=weakref.WeakValueDictionary(), folder=None),
            _own_imports(),
            _own_limits(),
            _own_signals(timeout),
            _no_event_loop(),
            _problems_on_stderr(),
        ):
            status = _exit_status()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(arguments, status, stdout.read(), stderr.read())


def _exit_status():
    try:
        main()
    except SystemExit as exit:
        return exit.code or 0
    except (Exception, asyncio.CancelledError):
        traceback.print_exc()
        return 1
    return 0


@contextlib.contextmanager
def _redirected(name, descriptor, file, mode, **options):
    """The descriptor is redirected too, since the command's own children write there."""
    saved = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    stream = open(descriptor, mode, closefd=False, **options)  # noqa: SIM115 (a library may keep it for its log)
    try:
        with mock.patch.object(sys, name, stream):
            yield
    finally:
        stream.flush()
        os.dup2(saved, descriptor)
        os.close(saved)


@contextlib.contextmanager
def _own_imports():
    """A user's modules are forgotten, since the next command may find others under the same names."""

    def forget():
        for name, module in list(sys.modules.items()):
            if not (getattr(module, "__dict__", {}).get("__file__") or sys.prefix).startswith(_OURS):
                del sys.modules[name]

    forget()
    importlib.invalidate_caches()
    try:
        with mock.patch.object(sys, "path", list(sys.path)):
            yield
    finally:
        forget()


@contextlib.contextmanager
def _own_limits():
    open_files, thresholds = resource.getrlimit(resource.RLIMIT_NOFILE), gc.get_threshold()
    try:
        with mock.patch.object(gc, "freeze", lambda: None):  # it would keep the garbage of earlier tests for good
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, open_files)
        gc.set_threshold(*thresholds)


@contextlib.contextmanager
def _own_signals(timeout):
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    wakeup = signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"the command took more than {timeout} s"))
    signal.alarm(timeout)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.set_wakeup_fd(wakeup)
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _no_event_loop():
    """The command starts a loop of its own. That of an async test stands still meanwhile."""
    running, policy = asyncio._get_running_loop(), asyncio.get_event_loop_policy()
    asyncio._set_running_loop(None)
    asyncio.set_event_loop_policy(None)
    try:
        yield
    finally:
        asyncio.set_event_loop_policy(policy)
        asyncio._set_running_loop(running)


@contextlib.contextmanager
def _problems_on_stderr():
    """Logs, warnings, and errors of threads and finalizers, all of which pytest would keep for itself."""

    def show_warning(message, category, filename, lineno, *_):
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))

    with (
        mock.patch.object(logging.root, "handlers", []),
        mock.patch.object(sys, "unraisablehook", sys.__unraisablehook__),
        mock.patch.object(threading, "excepthook", threading.__excepthook__),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = show_warning
        for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)  # as Python does by default
        yield
