"""Output files appear whole or not at all, and never over an input."""

import os
import secrets
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType

from tetherfit.core.errors import InputError
from tetherfit.core.text import quoted

# By default these end Python without running `finally` blocks. Windows has no SIGHUP.
_TERMINATION_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
_WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_temporary_directories: set[Path] = set()


def check_not_input(path: Path, inputs: Iterable[str | None]) -> None:
    if path.exists() and any(
        each and Path(each).exists() and path.samefile(each) for each in inputs
    ):
        raise InputError(f"{quoted(path)} is one of the inputs. Give the output another name.")


@contextmanager
def replacing(path: Path, inputs: Iterable[str | None] = ()) -> Iterator[Path]:
    """Yield a place to write, which takes the place of `path` if all goes well."""
    check_not_input(path, inputs)
    target = Path(os.path.realpath(path))
    try:
        _check_writable(path, target)
        with _create_temporary_directory(target.parent) as directory:
            draft = directory / target.name
            yield draft
            _check_writable(path, target)
            if os.path.lexists(target):  # so that a private file stays private
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {quoted(path)}: {error.strerror}. Check its directory, and that no "
            "other program has it open."
        ) from None


def _check_writable(path: Path, target: Path) -> None:
    """A rename needs no permission on the file that it replaces, so check that here."""
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{quoted(path)} is not a regular file. Give the output another name.")
    # os.access alone grants the superuser everything.
    if not (target.stat().st_mode & _WRITE_PERMISSIONS and os.access(target, os.W_OK)):
        raise InputError(
            f"{quoted(path)} is read-only. Make it writable, or give the output another name."
        )


@contextmanager
def _create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a new directory that is removed on exit, and on a termination signal.

    It is registered before it is created, so that no signal can arrive between the two.
    """
    directory = parent / f".tetherfit-{secrets.token_hex(8)}"
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _TERMINATION_SIGNALS:
                if signal.getsignal(number) is signal.SIG_DFL:  # keep an application's own handler
                    signal.signal(number, _remove_directories_and_terminate)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        _temporary_directories.add(directory)
        stack.callback(_temporary_directories.discard, directory)
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        directory.mkdir(mode=0o700)
        yield directory


def _remove_directories_and_terminate(number: int, _frame: FrameType | None) -> None:
    for directory in list(_temporary_directories):
        shutil.rmtree(directory, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(128 + number)  # process 1 of a container ignores the default action
