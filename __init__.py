"""A debugger for Paddle's dynamic-to-static conversion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import mini
    from .api import Report, assert_same, debug, export_model, load, load_ipython_extension, replay, watch_conversions
    from .core.base.errors import Dy2labError
    from .core.report.diff import diff

__version__ = "0.1.0"
__all__ = [
    "Dy2labError",
    "Report",
    "assert_same",
    "debug",
    "diff",
    "export_model",
    "load",
    "load_ipython_extension",
    "mini",
    "replay",
    "watch_conversions",
]

# Loaded on first use, so that `import dy2lab` is fast.
_DEFINING_MODULES = {
    "Dy2labError": ".core.base.errors",
    "diff": ".core.report.diff",
}


def __getattr__(name: str) -> Any:
    if name == "mini":
        return import_module(".mini", __name__)
    if name in __all__:
        return getattr(import_module(_DEFINING_MODULES.get(name, ".api"), __name__), name)
    raise AttributeError(f"module 'dy2lab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
