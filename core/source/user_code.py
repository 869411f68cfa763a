"""The definition of user code: one classification of source files, and three predicates that are derived from it.

- `is_local_*`: the code is not installed, so its state may differ from that of a new import. A run copies that state.
- `is_convertible_*`: the code is local, or installed and not a known library. The built-in engine converts it.
- `is_model_file`: the code is local, or installed and defines models. Its statements are recorded.
"""

from __future__ import annotations

import enum
import os
import re
import sys
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .statements import read_source_text

# In a checkout, the package directory also contains tests and scripts, which are user code.
_DY2LAB_DIRECTORY = Path(__file__).parents[2]
_DY2LAB_PREFIXES = (
    *(f"{_DY2LAB_DIRECTORY / name}{os.sep}" for name in ("cli", "core", "kernels", "notebook_ext")),
    *(f"{_DY2LAB_DIRECTORY / name}.py" for name in ("__init__", "__main__", "api", "mini", "pytest_plugin")),
)
_STDLIB_PREFIXES = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
_INSTALLED_FILE_PATTERN = re.compile(r".*[/\\](?:site|dist)-packages[/\\](\w+)")
_PADDLE_MODELS_DIRECTORY = os.path.join("paddle", "vision", "models", "")
_PADDLE_IMPORT_PATTERN = re.compile(r"^(?:import|from) paddle\b", re.MULTILINE)
# Any other installed package may be a model zoo.
_LIBRARY_PACKAGES = frozenset(
    "numpy cupy scipy pandas matplotlib ml_dtypes tqdm IPython ipykernel traitlets zmq pytest _pytest pluggy".split()
)


class FileKind(enum.Enum):
    """The owner of a source file."""

    DY2LAB = enum.auto()
    STDLIB = enum.auto()
    INSTALLED = enum.auto()
    LOCAL = enum.auto()  # includes notebook cells


class FileOrigin(NamedTuple):
    """The classification of a source file."""

    kind: FileKind
    package: str | None = None  # the top-level package of an installed file


def classify_file(file: str) -> FileOrigin:
    """Return the origin of `file`, which is a `co_filename` or a `__file__`."""
    return _classify_file(file, getattr(sys.modules.get("paddle"), "__file__", None))


@lru_cache(maxsize=4096)
def _classify_file(file: str, paddle_file: str | None) -> FileOrigin:
    if is_dy2lab_file(file):
        return FileOrigin(FileKind.DY2LAB)
    if match := _INSTALLED_FILE_PATTERN.match(file):  # `site-packages` may be inside the standard library's directory
        return FileOrigin(FileKind.INSTALLED, match[1])
    if paddle_file and (package := _find_package_beside_paddle(Path(file), Path(paddle_file).parent)):
        return FileOrigin(FileKind.INSTALLED, package)
    return FileOrigin(FileKind.STDLIB if file.startswith(_STDLIB_PREFIXES) else FileKind.LOCAL)


def _find_package_beside_paddle(file: Path, paddle_directory: Path) -> str | None:
    """Return the package of `file` if it is part of a source build of Paddle or of a `pip install --target`."""
    install_directory = paddle_directory.parent
    if paddle_directory.name != "paddle" or install_directory not in file.parents:
        return None
    package = file.relative_to(install_directory).parts[0].removesuffix(".py")
    return package if package == "paddle" or any(install_directory.glob("numpy-*.dist-info")) else None


def is_dy2lab_file(file: str) -> bool:
    """Return whether `file` is part of dy2lab."""
    return file.startswith(_DY2LAB_PREFIXES)


def get_installed_package(file: str) -> str | None:
    """Return the name of the installed third-party package that contains `file`, or None."""
    return classify_file(file).package


def is_local_file(file: str) -> bool:
    """Return whether `file` is outside dy2lab, the standard library and the installed packages."""
    return classify_file(file).kind is FileKind.LOCAL


def is_local_module(module: Any) -> bool:
    """Return whether `module` has a local file, or is a `__main__` without a file."""
    return _test_module(module, is_local_file)


def is_local_class(cls: type) -> bool:
    """Return whether `cls` is defined in a local module, or in a module that is not in `sys.modules`."""
    return _test_class(cls, is_local_file)


def is_convertible_file(file: str) -> bool:
    """Return whether `file` is local, one of Paddle's models, or in another package than `_LIBRARY_PACKAGES`."""
    kind, package = classify_file(file)
    if package == "paddle":
        return _PADDLE_MODELS_DIRECTORY in file
    return kind is FileKind.LOCAL or (kind is FileKind.INSTALLED and package not in _LIBRARY_PACKAGES)


def is_convertible_module(module: Any) -> bool:
    """Return whether `module` has a convertible file, or is a `__main__` without a file."""
    return _test_module(module, is_convertible_file)


def is_convertible_class(cls: type) -> bool:
    """Return whether `cls` is defined in a convertible module, or in a module that is not in `sys.modules`."""
    return _test_class(cls, is_convertible_file)


def is_model_file(file: str, model_packages: Collection[str], framework_directory: str) -> bool:
    """Return whether the statements of `file` are recorded.

    `model_packages` are the installed packages that define the target or one of its layers.
    """
    if file.startswith(framework_directory):
        return _PADDLE_MODELS_DIRECTORY in file
    kind, package = classify_file(file)
    if kind is FileKind.INSTALLED:
        return package in model_packages or bool(_PADDLE_IMPORT_PATTERN.search(read_source_text(file)))
    return kind is FileKind.LOCAL and bool(read_source_text(file))


def get_module_name(cls: type) -> str:
    """Return `cls.__module__`, or "builtins" for a class of an extension module that lacks the attribute."""
    return str(getattr(cls, "__module__", "builtins"))


def _test_module(module: Any, file_predicate: Callable[[str], bool]) -> bool:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return file_predicate(file) if file and isinstance(file, str) else getattr(module, "__name__", "") == "__main__"


def _test_class(cls: type, file_predicate: Callable[[str], bool]) -> bool:
    module = sys.modules.get(get_module_name(cls))
    return module is None or _test_module(module, file_predicate)
