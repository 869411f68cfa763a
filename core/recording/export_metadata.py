"""The metadata that a run records about its export."""

from __future__ import annotations

from typing import TypedDict

from ..base.span import Span


class ExportMetadata(TypedDict, total=False):
    """The part of `RunMetadata` that describes a saved model."""

    unsaved_parameters: list[str]  # used by the program, and missing from the `state_dict` that `jit.save` reads
    unused_inputs: list[str]  # the arguments that no output depends on, if `jit.save` raised for that reason
    saved_cached_program: bool  # `jit.save` did not trace the model again
    input_paths: tuple[str, ...]  # the argument for each input of the saved program
    returned_outputs: list[str]  # the names of the items of its flat output list
    dropped_outputs: list[str]  # results that are not tensors
    lost_outputs: list[str]  # tensors inside a container that `jit.save` does not flatten
    config_calls: list[tuple[str, Span]]  # each `Config` method that `configure_predictor` called, and the location
