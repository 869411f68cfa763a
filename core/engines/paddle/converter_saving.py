"""Saves a model with dy2lab's converter, and records the program that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.static import pir_io

from ...base.causes import Cause
from ...recording.run import EngineDiagnostic, RunMetadata
from .converter import ConversionError, ModelConverter, get_error_location
from .hooks import wrap_function
from .saving import ModelSaver


class ConverterSaver(ModelSaver):
    """Saves the target with dy2lab's converter. It emits a diagnostic for unsupported code and for frozen state."""

    def save_model(self) -> None:
        debug_target = self._debug_target
        converter = ModelConverter(debug_target.target, *debug_target.inputs[0], debug_target.spec)
        try:
            self._model = converter.trace_model()
            for effect in self._model.side_effects:
                self._emit(EngineDiagnostic(effect.location, Cause.FROZEN_VALUE, effect.what, effect.fix))
            with wrap_function(pir_io, "normalize_pir_program", self._record_pruning):
                self._model.save(self._prefix)
        except ConversionError as error:
            self._emit(EngineDiagnostic(get_error_location(error), Cause.UNSUPPORTED_SYNTAX, error.what, error.fix))
            raise
        finally:
            for conversion in converter.conversions:
                self._emit(conversion)

    def find_input_paths(self, call_paths: Sequence[str]) -> tuple[str, ...]:
        return self._model.input_paths

    def build_output_layout(self) -> Any:
        return _TracedLayout(self._model)


class _TracedLayout:
    """The `OutputLayout` of a model that dy2lab's converter traced."""

    def __init__(self, model: Any) -> None:
        self.unflatten_outputs, self._output_paths = model.unflatten_outputs, model.output_paths

    def build_metadata(self) -> RunMetadata:
        return RunMetadata(returned_outputs=list(self._output_paths))
