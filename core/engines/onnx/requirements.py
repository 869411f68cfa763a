"""Imports the packages of the `onnx` extra."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import sys
from typing import Any

from ...base.errors import Dy2labError

_PACKAGES = ("onnx", "onnxruntime", "paddle2onnx")
_MAX_PYTHON = (3, 12)  # the latest for which paddle2onnx 2 has a build


def require_onnx_packages() -> None:
    """Raise `Dy2labError` unless the `onnx` extra is installed."""
    missing_names = [name for name in _PACKAGES if importlib.util.find_spec(name) is None]
    is_usable = not missing_names and _has_paddle2onnx_2()
    if is_usable:
        return
    installation = 'install dy2lab with its `onnx` extra: `pip install ".[onnx]"` in a clone.'
    if sys.version_info[:2] > _MAX_PYTHON:
        raise Dy2labError(
            f"ONNX needs paddle2onnx 2, which has builds only for Python {_MAX_PYTHON[0]}.{_MAX_PYTHON[1]} or older; "
            f"this is Python {sys.version_info[0]}.{sys.version_info[1]}. In such an environment, {installation}"
        )
    raise Dy2labError(f"ONNX needs {', '.join(missing_names) or 'paddle2onnx 2'}. To get that, {installation}")


def _has_paddle2onnx_2() -> bool:
    return int(importlib.metadata.version("paddle2onnx").partition(".")[0]) >= 2


def import_package(name: str) -> Any:
    """Return the module `name` of the `onnx` extra."""
    require_onnx_packages()
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError) as error:  # paddle2onnx links to Paddle's libraries, and checks their version
        raise Dy2labError(f"{name} is installed, but cannot be imported.\n{error}") from error
