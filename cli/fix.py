"""`dy2lab check --fix`: the only code that writes to a model's source files."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import stat
import time
import tokenize
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from ..core.base.errors import Dy2labError
from ..core.base.text_format import escape_control_characters
from ..core.report.text import compute_source_digest
from ..core.source.unified_diff import apply_diff
from ..core.source.user_code import get_installed_package
from .paths import format_path
from .result import CheckResult


class _Patch(NamedTuple):
    file: str
    diff: str
    source_digest: str  # of the text that was checked
    has_placeholder: bool
    is_partial: bool


def apply_patches(results: Sequence[CheckResult], check_start_time: float, log: TextIO) -> bool:
    """Apply at most one patch to each file, and return whether any file was changed.

    `check_start_time` is the value of `time.time()` before the first case was imported.
    """
    patches: dict[str, _Patch] = {}
    for patch in sorted(_collect_patches(results), key=lambda patch: (patch.has_placeholder, patch.is_partial)):
        patches.setdefault(os.path.realpath(patch.file), patch)
    if not patches:
        print("No finding has a verified patch, so no file was changed.\n", file=log)
    is_changed = False
    for patch in patches.values():
        try:
            _apply_patch(patch, check_start_time)
        except Dy2labError as error:
            print(f"{error}\n", file=log)
        else:
            is_changed = True
            text = f"Patched {format_path(patch.file)}:\n" + patch.diff.replace("\r\n", "\n")
            print(escape_control_characters(text), file=log, flush=True)
    return is_changed


def _collect_patches(results: Sequence[CheckResult]) -> list[_Patch]:
    return [
        _Patch(
            finding["file"],
            finding["patch"],
            result.summary["source_digests"][finding["file"]],
            finding["has_placeholder"],
            finding["has_partial_patch"],
        )
        for result in results
        for finding in result.findings
        if finding["patch"]
    ]


def _apply_patch(patch: _Patch, check_start_time: float) -> None:
    try:
        if reason := _find_reason_to_skip(patch, check_start_time):
            raise Dy2labError(f"{format_path(patch.file)} was not patched: {reason}.")
        apply_diff(patch.file, patch.diff)
    except OSError as error:
        raise Dy2labError(f"Cannot write {format_path(patch.file)}: {error.strerror}.") from error
    with suppress(OSError):  # Python misses an edit that keeps the size and falls in the same second
        os.unlink(importlib.util.cache_from_source(patch.file))


def _find_reason_to_skip(patch: _Patch, check_start_time: float) -> str | None:
    status = os.stat(patch.file)
    if package := _find_installed_package(patch.file) or _find_installed_package(os.path.realpath(patch.file)):
        return f"it belongs to the installed package `{package}`"
    if not (status.st_mode & stat.S_IWUSR and os.access(patch.file, os.W_OK)):  # `access` is always true for root
        return "it is read-only"
    # The digest misses an edit between the import and the reading of the source. A timestamp may be coarse or skewed.
    was_modified = any(check_start_time < timestamp <= time.time() for timestamp in (status.st_mtime, status.st_ctime))
    if was_modified or _read_source_digest(patch.file) != patch.source_digest:
        return "it changed during the check"
    if patch.has_placeholder:
        return "the patch has a placeholder, whose value you must choose"
    return None


def _read_source_digest(file: str) -> str | None:
    try:
        with tokenize.open(file) as stream:
            return compute_source_digest(stream.read())
    except (SyntaxError, UnicodeError):
        return None


def _find_installed_package(file: str) -> str | None:
    """Return the top-level package of `file` if an installer put it there, in any directory (`pip --target`)."""
    if package := get_installed_package(file):
        return package
    for directory in Path(file).absolute().parents:
        relative_parts = Path(file).absolute().relative_to(directory).parts
        for metadata_directory in directory.glob("*.dist-info"):
            if any(
                path.parts == relative_parts
                for path in importlib.metadata.Distribution.at(metadata_directory).files or ()
            ):
                return relative_parts[0].removesuffix(".py")
    return None
