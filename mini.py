"""The built-in engine, shaped like Paddle: `from dy2lab import mini as paddle`. It lives in `core/mini`."""

import sys
from typing import TYPE_CHECKING, Any

from .core import mini

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


sys.modules[__name__] = mini
