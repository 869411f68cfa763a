"""Paddle 2's `.pdmodel` files, which an installed Paddle translates to the JSON format."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

from ..base.errors import Dy2labError

LEGACY_SUFFIX = ".pdmodel"
# It runs in a process of its own, since Paddle's translator crashes on some files.
_TRANSLATOR_SCRIPT = Path(__file__).parents[1] / "engines" / "paddle" / "legacy_translator.py"
_TIMEOUT_SECONDS = 600


def is_legacy_program(program_file: str | os.PathLike[str]) -> bool:
    """Return whether `program_file` has the suffix of Paddle 2's format."""
    return os.fspath(program_file).lower().endswith(LEGACY_SUFFIX)


def translate_legacy_program(program_file: Path) -> bytes:
    """Return the JSON of the `.pdmodel` file `program_file`."""
    if importlib.util.find_spec("paddle") is None:
        raise Dy2labError(
            f"{program_file} is in Paddle 2's format, which dy2lab reads only with Paddle installed. Install Paddle 3, "
            "or export the model again with it: its `paddle.jit.save` writes a .json file."
        )
    return _run_translator(program_file.name, program_file.read_bytes())


@lru_cache(maxsize=2)
def _run_translator(name: str, content: bytes) -> bytes:
    with tempfile.TemporaryDirectory(prefix="dy2lab-") as directory:
        output_path, error_path = Path(directory, "model.json"), Path(directory, "error.txt")
        # `runpy` keeps the script's directory, whose modules have common names, out of `sys.path`.
        code = "import runpy, sys; runpy.run_path(sys.argv[1])['translate_program'](*sys.argv[2:])"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        try:
            process = subprocess.run(
                [sys.executable, "-c", code, _TRANSLATOR_SCRIPT, output_path, error_path],
                input=content,
                capture_output=True,
                cwd=directory,
                env=environment,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Dy2labError(f"Paddle did not translate {name} within {_TIMEOUT_SECONDS} s.") from None
        if process.returncode == 0 and output_path.is_file():
            return output_path.read_bytes()
        reason = error_path.read_text("utf-8") if error_path.is_file() else f"exit status {process.returncode}"
    raise Dy2labError(f"{name} is damaged, or Paddle cannot translate it from Paddle 2's format: {reason}")
