"""The files that `paddle.jit.save` writes, in each of its three layouts.

| Option | Program | Parameters |
|---|---|---|
| none | `net.json` | `net.pdiparams` |
| `combine_params` | `net.json`, with a `net.meta` | `net.pdiparams`, shared with each `net.<method>.json` |
| `separate_parameters` | `__model__.json` | one file each, named after the parameter |

Paddle 2 wrote `net.pdmodel` instead of `net.json`, and the same `net.pdiparams`.
"""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..base.errors import Dy2labError
from ..ir.graph import Program
from .legacy_programs import LEGACY_SUFFIX, is_legacy_program, translate_legacy_program
from .parameters import TensorRecord, locate_records, locate_shared_records, select_stored, write_records
from .program import import_program

MODEL_SUFFIXES = (".json", ".pdiparams", LEGACY_SUFFIX)
_SEPARATE_PROGRAM_NAME = "__model__.json"
_MAGIC = re.compile(rb'"magic"\s*:\s*"pir"')
_HEADER_BYTES = 1 << 12
_MAX_UNCHECKED_BYTES = 1 << 24  # a larger file is parsed only if it starts with Paddle's header
_MAX_PROGRAM_BYTES = 1 << 30  # parsing needs about ten times the file's size


def find_program_file(path: str | os.PathLike[str]) -> Path:
    """Return the program file for `path`: the prefix that `jit.save` received, one of its files, or their directory."""
    path = os.fspath(path)
    stem, suffix = os.path.splitext(path)
    is_file_name = suffix.lower() in MODEL_SUFFIXES and not os.path.isfile(f"{path}.json")
    if is_file_name and suffix.lower() in (".json", LEGACY_SUFFIX) and os.path.isfile(path):
        return Path(path)
    prefix = stem if is_file_name else path
    if program_file := _find_file(prefix, ".json") or _find_file(prefix, LEGACY_SUFFIX):
        return program_file
    # `separate_parameters` uses only the directory of the prefix.
    directory = path if os.path.isdir(path) else os.path.dirname(path)
    if not is_file_name and os.path.isfile(program_file := Path(directory, _SEPARATE_PROGRAM_NAME)):
        return program_file
    raise Dy2labError(f"There is no saved model at {prefix}.json. Pass the path that was given to `paddle.jit.save`.")


def is_saved_model(path: Path) -> bool:
    """Return whether `path` is the prefix of a model's files, or the directory of one with separate parameters."""
    return any(_find_file(str(path), suffix) for suffix in MODEL_SUFFIXES) or (path / _SEPARATE_PROGRAM_NAME).is_file()


def read_program(path: str | os.PathLike[str]) -> Program:
    """Read the program without its parameters. `path` is as for `find_program_file`."""
    program_file = find_program_file(path)
    try:
        byte_count = program_file.stat().st_size
        is_legacy = is_legacy_program(program_file)
        if byte_count > _MAX_UNCHECKED_BYTES and not is_legacy and not _has_program_header(program_file):
            raise Dy2labError(f"{program_file} is not a Paddle program: it does not start with Paddle's header.")
        if byte_count > _MAX_PROGRAM_BYTES:
            raise Dy2labError(
                f"{program_file} has {byte_count:,} bytes, and a program file may have at most {_MAX_PROGRAM_BYTES:,}. "
                "If the model has large constants, register them as buffers and export it again."
            )
        data = json.loads(translate_legacy_program(program_file) if is_legacy else program_file.read_bytes())
    except MemoryError:
        raise Dy2labError(f"There is not enough memory to parse {program_file}.") from None
    except OSError as error:
        raise Dy2labError(f"Cannot read {program_file}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Dy2labError(f"{program_file} is cut short, or is not a Paddle program: {error}.") from error
    program = import_program(data, name=str(program_file))
    program.name = program_file.stem
    return program


def read_saved_model(path: str | os.PathLike[str]) -> tuple[Program, dict[str, np.ndarray]]:
    """Read the program, and its parameters by name."""
    program = read_program(path)
    try:
        records = locate_parameters(find_program_file(path), program)
        arrays = {name: record.read_array() for name, record in records.items()}
    except OSError as error:
        raise Dy2labError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return program, {value.name: arrays.get(value.name, np.zeros((), "uint8")) for value in program.parameters}


def locate_parameters(program_file: Path, program: Program) -> dict[str, TensorRecord]:
    """Return the record of each stored parameter of `program`, which was read from `program_file`."""
    if not program.parameters:
        return {}
    parameters = select_stored(program.parameters)
    if has_separate_parameters(program_file):
        records = {}
        for value in parameters:
            path = program_file.parent / value.name
            if path.name != value.name or not os.path.isfile(path):
                raise Dy2labError(
                    f"{program_file.parent} has no file named {value.name!r}. With `separate_parameters`, "
                    f"`paddle.jit.save` writes one for each parameter beside {program_file.name}."
                )
            records |= locate_records(path, [value])
        return records
    if (path := _find_sibling(program_file, ".pdiparams")) is None:
        raise Dy2labError(
            f"{program_file.with_suffix('.pdiparams')} is missing, and the program needs {len(program.parameters)} "
            "parameters from it. `paddle.jit.save` writes it beside the program file."
        )
    if not has_combined_parameters(program_file):
        return locate_records(path, parameters)
    names = [value.name for value in parameters]
    programs = [program, *map(read_program, filter(_has_program_header, _list_method_files(program_file, ".*.json")))]
    shared_parameters = {value.name: value for method_program in programs for value in method_program.parameters}
    return locate_shared_records(path, select_stored(shared_parameters.values()), names)


def has_separate_parameters(program_file: Path) -> bool:
    """Return whether the model in `program_file` was saved with `separate_parameters=True`."""
    return program_file.name == _SEPARATE_PROGRAM_NAME and _find_sibling(program_file, ".pdiparams") is None


def has_combined_parameters(program_file: Path) -> bool:
    """Return whether the model in `program_file` was saved with `combine_params=True`."""
    return _find_sibling(program_file, ".meta") is not None


def write_default_layout(program_file: Path, prefix: str) -> None:
    """Make the model in `program_file` available under `prefix` in the default layout, the one that Paddle loads."""
    if is_legacy_program(program_file):
        Path(f"{prefix}.json").write_bytes(translate_legacy_program(program_file))
        _link_file(program_file, prefix + LEGACY_SUFFIX)  # the predictor runs the original
    else:
        _link_file(program_file, f"{prefix}.json")
    if has_separate_parameters(program_file) or has_combined_parameters(program_file):
        if records := locate_parameters(program_file, read_program(program_file)):
            write_records(Path(f"{prefix}.pdiparams"), records)
    elif parameter_file := _find_sibling(program_file, ".pdiparams"):
        _link_file(parameter_file, f"{prefix}.pdiparams")


def find_conflicting_files(program_file: Path) -> Iterator[Path]:
    """Yield each path beside `program_file` that is not part of a model, and that `jit.load` would try to load."""
    if (directory := program_file.with_suffix("")).is_dir():
        yield directory
    yield from (path for path in _list_method_files(program_file, "*.*.json") if not _has_program_header(path))
    parameter_files = _list_method_files(program_file, "*.*.pdiparams")
    yield from (path for path in parameter_files if not path.with_suffix(".json").is_file())


def list_model_files(path: str | os.PathLike[str]) -> list[Path]:
    """Return every file that `read_saved(path)` may read."""
    program_file = find_program_file(path)
    if has_separate_parameters(program_file):
        return sorted(filter(Path.is_file, program_file.parent.iterdir()))
    siblings = filter(None, (_find_sibling(program_file, suffix) for suffix in (".pdiparams", ".meta")))
    method_files = _list_method_files(program_file, ".*.json") if has_combined_parameters(program_file) else ()
    return [program_file, *siblings, *filter(Path.is_file, method_files)]


def compute_file_fingerprint(path: str | os.PathLike[str]) -> tuple[object, ...]:
    """Return a value that changes when any of the model's files does."""
    statuses = [(file.resolve(), file.stat()) for file in list_model_files(path)]
    return tuple((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for file, status in statuses)


def _find_file(prefix: str, suffix: str) -> Path | None:
    """Return the file named `prefix` + `suffix`, with `suffix` in any letter case."""
    if os.path.isfile(prefix + suffix):
        return Path(prefix + suffix)
    pattern = glob.escape(prefix) + "".join(f"[{letter}{letter.upper()}]" for letter in suffix)
    return next(map(Path, filter(os.path.isfile, sorted(glob.glob(pattern)))), None)


def _find_sibling(program_file: Path, suffix: str) -> Path | None:
    return _find_file(os.path.splitext(program_file)[0], suffix)


def _list_method_files(program_file: Path, pattern: str) -> list[Path]:
    """Return the paths whose name is the stem of `program_file`, then `pattern` with exactly two dots."""
    paths = sorted(program_file.parent.glob(glob.escape(program_file.stem) + pattern))
    return [path for path in paths if path.name.removeprefix(program_file.stem).count(".") == 2]


def _has_program_header(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return bool(_MAGIC.search(file.read(_HEADER_BYTES)))


def _link_file(source: Path, destination: str) -> None:
    try:
        os.symlink(source.absolute(), destination)
    except OSError:  # on Windows a symbolic link needs a privilege
        shutil.copyfile(source, destination)
