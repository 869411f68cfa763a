"""Writes files completely, or leaves them unchanged."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .errors import Dy2labError


@contextmanager
def write_file_atomically(
    path: str | os.PathLike[str], release: Callable[[Path], None] = lambda _: None
) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error.

    A symbolic link is followed. `release` closes dy2lab's readers of the file, since Windows cannot replace it
    while it is open.
    """
    destination = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(prefix=".dy2lab-", dir=destination.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, destination.name)
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            try:
                temporary_path.replace(destination)
            except PermissionError:
                release(destination)
                temporary_path.replace(destination)
    except OSError as error:
        raise Dy2labError(f"Cannot write {path}: {error.strerror}.") from error


def replace_files(sources: Mapping[Path, Path | None]) -> None:
    """Replace each key of `sources` with a copy of its value, or remove it if that is None: all of them, or none.

    Every copy is on the disk before the first rename. A symbolic link is followed, and permissions are kept.
    """
    with ExitStack() as cleanup, ExitStack() as rollback:
        path, renames = None, []
        try:
            for path, source in sources.items():
                destination = Path(os.path.realpath(path))
                directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", ".dy2lab-", destination.parent)))
                if source:
                    with shutil.copyfile(source, directory / "new").open("r+b") as file:
                        os.fsync(file.fileno())
                    if destination.is_file():
                        shutil.copymode(destination, directory / "new")
                renames.append((path, source and directory / "new", destination, directory / "old"))
            for path, copy, destination, backup in renames:  # noqa: B007 (the error names `path`)
                if destination.is_file():
                    destination.replace(backup)
                    rollback.callback(backup.replace, destination)
                if copy:
                    copy.replace(destination)
                    rollback.callback(destination.unlink)
        except OSError as error:
            raise Dy2labError(f"Cannot write {path}: {error.strerror}.") from error
        rollback.pop_all()


def overwrite_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the content of the existing file `path` with `data`, and restore it if that fails.

    The inode stays, and with it the owner, mode, extended attributes and hard links, which a rename would lose.
    """
    with open(path, "r+b", buffering=0) as file:
        original_data = file.readall()
        try:
            _write_content(file, data)
        except BaseException:
            _write_content(file, original_data)
            raise


def _write_content(file: io.FileIO, data: bytes) -> None:
    file.seek(0)
    while file.tell() < len(data):  # a raw write may be partial
        file.write(data[file.tell() :])
    file.truncate()
    os.fsync(file.fileno())
