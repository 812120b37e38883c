"""Validates output paths and writes files atomically."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from midas_es.common.errors import InputError, UsageError
from midas_es.common.messages import Message

PathArgument = str | os.PathLike[str]

_TEMPORARY_PREFIX = ".midas-es-"
_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
_DEFAULT_FILE_MODE = 0o666  # before the umask


def validate_output_paths(
    outputs: Iterable[Path], suffixes: Collection[str], inputs: Iterable[Path] = ()
) -> None:
    """Check, before any work is done, that each of `outputs` can be written.

    Raises:
        UsageError: An output has none of `suffixes`.
        InputError: An output is a directory, has no parent directory, or is one of `inputs` or inside one.
    """
    input_paths = [path for path in inputs if path.exists()]
    for path in outputs:
        if path.suffix.lower() not in suffixes:
            raise UsageError(
                Message(
                    "files.unknown-suffix",
                    "Cannot tell what to write to {path}. End its name in {suffixes}.",
                    path=path,
                    suffixes=tuple(suffixes),
                )
            )
        if not path.parent.is_dir():
            raise InputError(
                Message(
                    "files.missing-directory",
                    "Cannot write {path}: the directory {directory} does not exist. Create it first.",
                    path=path,
                    directory=path.parent,
                )
            )
        if path.is_dir():
            raise InputError(
                Message(
                    "files.output-is-directory",
                    "Cannot write {path}: it is a directory. Give the name of a file.",
                    path=path,
                )
            )
        if path.exists() and any(map(path.samefile, input_paths)):
            raise InputError(
                Message(
                    "files.output-is-input",
                    "{path} is an input of this run. Choose another name for the output.",
                    path=path,
                )
            )
        if any(map(path.parent.samefile, input_paths)):
            raise InputError(
                Message(
                    "files.output-among-inputs",
                    "{path} would be among the inputs. Write it to another directory.",
                    path=path,
                )
            )


@contextmanager
def open_atomic(output_path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `output_path` if the block raises no exception.

    An existing `output_path` keeps its permission bits, and is unchanged on failure. The temporary path is in
    a hidden directory beside it that only the owner can open, where a writer may keep its own temporary
    files. A killed process leaves that directory, but on Linux not the partial output.

    Raises:
        InputError: Writing or renaming failed with an `OSError`.
    """
    try:
        with tempfile.TemporaryDirectory(
            prefix=_TEMPORARY_PREFIX, dir=output_path.parent, ignore_cleanup_errors=True
        ) as directory:
            temporary_path = Path(directory, output_path.name)
            with _create_temporary_file(temporary_path):
                if output_path.exists():
                    shutil.copymode(output_path, temporary_path)
                yield temporary_path
            temporary_path.replace(output_path)
    except OSError as error:
        raise InputError(
            Message(
                "files.write-failed",
                "Cannot write {path}: {reason}. Check that there is room on the disk, "
                "that you may write there, and that no other program has the file open.",
                path=output_path,
                reason=error.strerror or str(error),
            )
        ) from error


def write_text_atomic(output_path: Path, text: str) -> None:
    """Write `text` to `output_path` as UTF-8, with `open_atomic`."""
    with open_atomic(output_path) as temporary_path:
        temporary_path.write_text(text, "utf-8")


@contextmanager
def _create_temporary_file(path: Path) -> Iterator[None]:
    """Create an empty file at `path`. If possible, `path` links to an unnamed file until the block ends."""
    descriptor = None
    if sys.platform == "linux" and _DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):  # not every file system supports O_TMPFILE
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, _DEFAULT_FILE_MODE)
    if descriptor is None:
        if sys.platform == "win32":
            # A file created inside the private directory would keep its owner-only access control list.
            descriptor, name = tempfile.mkstemp(prefix=_TEMPORARY_PREFIX, dir=path.parent.parent)
            os.close(descriptor)
            Path(name).replace(path)
        path.touch(_DEFAULT_FILE_MODE)
        yield
        return
    try:
        unnamed_path = _DESCRIPTOR_DIRECTORY / str(descriptor)
        path.symlink_to(unnamed_path)
        yield
        if path.is_symlink():  # otherwise the writer replaced it with a file
            path.unlink()
            os.link(unnamed_path, path, follow_symlinks=True)
    finally:
        os.close(descriptor)
