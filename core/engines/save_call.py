"""The description of a `paddle.jit.save` call that the user's code makes."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..base.span import Span
from ..isolation.debug_target import Arguments


class SaveCall(NamedTuple):
    """The arguments of an intercepted `jit.save`, and the calls that the user's code made to its model before."""

    target: Any
    path: Any  # None if a conversion that precedes the save has failed
    input_spec: Any
    keywords: dict[str, Any]
    location: Span
    recorded_inputs: tuple[Arguments, ...]  # of the latest calls with distinct shapes, oldest first
