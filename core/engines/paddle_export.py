"""The parts of the Paddle engine that only exports use. Each function imports Paddle on its first call."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from .framework import Framework
from .save_call import SaveCall


def create_export_framework() -> Framework:
    """Return the engine that converts Paddle models with dy2lab's converter."""
    from .paddle.export_framework import ExportFramework

    return ExportFramework()


def intercept_saves(handle_save: Callable[[SaveCall], bool]) -> AbstractContextManager[None]:
    """Return a context in which `handle_save` receives each `paddle.jit.save` first, and returns whether to run it."""
    from .paddle import save_interception

    return save_interception.intercept_saves(handle_save)
