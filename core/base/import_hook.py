"""Defers a callback until the user's code has imported a module."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@contextmanager
def call_after_import(module_name: str, callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` now if the top-level module is imported, or else directly after the block imports it."""
    finder: Any = _Finder(module_name, callback)
    if module_name in sys.modules:
        callback()
    else:
        sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        finder.uninstall()


class _Finder:
    """A finder for `sys.meta_path`, which extends the loader that the other finders give."""

    def __init__(self, module_name: str, callback: Callable[[], None]) -> None:
        self._module_name, self._callback = module_name, callback

    def uninstall(self) -> None:
        with suppress(ValueError):
            sys.meta_path.remove(self)  # pyright: ignore[reportArgumentType]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._module_name:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if not isinstance(finder, _Finder))
        spec: Any = next(filter(None, specs), None)
        if spec and spec.loader:
            execute_module = spec.loader.exec_module

            def execute_and_notify(module: ModuleType) -> None:
                execute_module(module)
                if self in sys.meta_path:
                    self.uninstall()
                    self._callback()

            spec.loader.exec_module = execute_and_notify
        return spec
