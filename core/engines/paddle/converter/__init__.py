"""Exports a Paddle model with the built-in converter: traces it into the IR, and emits Paddle's program from that."""

from ....transform.errors import ConversionError, get_error_location
from .model import TracedModel
from .observation import ConverterObservation
from .side_effects import SideEffect
from .tracing import ModelConverter

__all__ = [
    "ConversionError",
    "ConverterObservation",
    "ModelConverter",
    "SideEffect",
    "TracedModel",
    "get_error_location",
]
