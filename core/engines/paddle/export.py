"""Runs the files that `paddle.jit.save` wrote, in this job or for the user, as if they were the model."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle.jit.dy2static.program_translator import ProgramTranslator

from ...importer import read_saved_model
from ...importer.saved import write_default_layout
from ...isolation.debug_target import Arguments, DebugTarget
from ...isolation.flattening import flatten_arguments
from ...isolation.tree_utils import map_leaves
from ...recording.run import Emit, RunMetadata
from ..exported import OutputLayout, convert_to_list
from ..framework import Framework, ProgramOperands
from ..internal_errors import mark_errors_as_internal
from ..job import Job
from ..randomness import preserve_random_state
from ..run_kind import OpenFiles
from . import tensors
from .hooks import patch_attribute
from .saving import ModelSaver

_ARRAY_TYPES = (paddle.Tensor, np.ndarray)


class ExportedModel:
    """A callable with the signature and the result structure of the target. Its files are in `directory`."""

    def __init__(
        self,
        job: Job,
        debug_target: DebugTarget,
        framework: Framework,
        emit: Emit,
        directory: str,
        open_files: OpenFiles | None,
    ) -> None:
        self._job, self._options, self._debug_target = job, job.export, debug_target
        self._framework, self._emit, self._open_files = framework, emit, open_files
        self._saver_class = ModelSaver
        if job.export.uses_own_converter:
            from .converter_saving import ConverterSaver  # it imports the whole converter

            self._saver_class = ConverterSaver
        self.prefix = os.path.join(directory, "model")
        self.is_existing_export = self._options.files is not None
        self.state: dict[str, Any] | None = None  # the loaded tensors by `state_dict` key; None with `open_files`
        self._saver: ModelSaver | None = None
        self._state_keys: Mapping[str, str] = dict(self._options.state_keys)
        self._input_paths = self._options.input_paths
        self._layout: OutputLayout | None = None
        self._run_program: Callable[[list[Any]], Any] = list

    @property
    def program(self) -> Any:
        """The live program of a new export, which has source locations; otherwise None."""
        return self._saver and self._saver.program

    def open_files(self, state_keys: Mapping[str, str]) -> None:
        """Save the model if no files were given, and load it. `state_keys` maps tensor names to `state_dict` keys."""
        if self._options.onnx_file and self._open_files:
            if self._job.records_programs:  # for the graph and the float64 reference; the file does not need it
                self._saver = self._saver_class(self._debug_target, self._options, self.prefix, state_keys, self._emit)
                with preserve_random_state(self._framework), suppress(Exception):
                    self._saver.save_model()
        elif not self._options.files:
            self._state_keys = state_keys
            self._saver = self._saver_class(self._debug_target, self._options, self.prefix, state_keys, self._emit)
            self._saver.save_model()
            self._read_signature(self._saver)
        elif (output_paths := self._options.output_paths) is not None:
            self._state_keys = state_keys
            example = self._call_eagerly(self._debug_target.inputs[0])
            self._layout = OutputLayout.create_from_paths(example, output_paths, paddle.Tensor)
        self._stage_files()
        with preserve_random_state(self._framework):
            self._run_program = self._open_files(self.prefix, self._options) if self._open_files else self._load_model()

    @mark_errors_as_internal()
    def _read_signature(self, saver: ModelSaver) -> None:
        first_call = self._debug_target.inputs[self._job.calls[0].input_index]
        self._input_paths = saver.find_input_paths(list(self._flatten_call(first_call)))
        self._layout = saver.build_output_layout()
        self._emit(RunMetadata(input_paths=self._input_paths))
        self._emit(self._layout.build_metadata())

    @mark_errors_as_internal()
    def _stage_files(self) -> None:
        if self._options.files:
            # `jit.load` also reads files beside the prefix, and supports only the default layout.
            write_default_layout(Path(self._options.files), self.prefix)
        for suffix in (".json", ".pdiparams"):
            if self._options.copy_prefix and os.path.isfile(self.prefix + suffix):
                shutil.copyfile(self.prefix + suffix, self._options.copy_prefix + suffix)

    def _load_model(self) -> Callable[[list[Any]], Any]:
        loaded: Any = paddle.jit.load(self.prefix)
        with mark_errors_as_internal():
            attribute_names = loaded._persistable_var_name_dict
            names = (name for name in self._state_keys if name in attribute_names)
            self.state = {self._state_keys[name]: getattr(loaded, attribute_names[name]) for name in names}
        return lambda inputs: loaded(*inputs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = Arguments(args, kwargs)
        # The eager call comes first, since the loaded model may write to `arguments`.
        example = None if self._layout or self._options.returns_flat_outputs else self._call_eagerly(arguments)
        outputs = convert_to_list(self._run_program(list(map(self._convert_input, self._select_inputs(arguments)))))
        return outputs if self._options.returns_flat_outputs else self._build_result(outputs, example)

    @mark_errors_as_internal()
    def _build_result(self, outputs: list[Any], example: Any) -> Any:
        if self._layout:
            return self._layout.unflatten_outputs(outputs)
        layout = OutputLayout.infer_from_example(example, paddle.Tensor, len(outputs), self._options.output_spec)
        self._emit(layout.build_metadata())
        return layout.unflatten_outputs(outputs)

    def _flatten_call(self, arguments: Arguments) -> dict[str, Any]:
        return flatten_arguments(self._debug_target.target, arguments.args, _ARRAY_TYPES, arguments.kwargs)

    def _select_inputs(self, arguments: Arguments) -> list[Any]:
        arrays = self._flatten_call(arguments)
        if missing_paths := [path for path in self._input_paths if path not in arrays]:
            raise TypeError(f"the exported model takes the tensor `{missing_paths[0]}`, which the call does not pass")
        return [arrays[path] for path in self._input_paths]

    @mark_errors_as_internal()
    def _convert_input(self, value: Any) -> Any:
        if self._open_files:
            return np.array(_convert_to_array(value))
        if isinstance(value, paddle.Tensor):
            return value.detach()  # the loaded model renames this alias, and its writes reach the argument
        return tensors.create_tensor(_convert_to_array(value))

    def _call_eagerly(self, arguments: Arguments) -> Any:
        """Return the eager result for a copy of `arguments`. Existing files do not record the structure of theirs."""

        def copy_leaf(leaf: Any) -> Any:
            return (
                leaf.clone() if isinstance(leaf, paddle.Tensor) else leaf.copy() if type(leaf) is np.ndarray else leaf
            )

        with preserve_random_state(self._framework), patch_attribute(ProgramTranslator(), "enable_to_static", False):
            args, kwargs = map_leaves(copy_leaf, arguments)
            return self._debug_target.target(*args, **kwargs)

    @mark_errors_as_internal()
    def get_operands(self, arguments: Arguments) -> ProgramOperands:
        """Return the saved parameters, and the inputs that the program takes from `arguments`."""
        keys = {} if self.is_existing_export else self._state_keys
        parameters = {keys.get(name, name): array for name, array in read_saved_model(self.prefix)[1].items()}
        return ProgramOperands(0, parameters, list(map(_convert_to_array, self._select_inputs(arguments))))


def _convert_to_array(value: Any) -> np.ndarray:
    return np.asarray(tensors.get_host_array(value) if isinstance(value, paddle.Tensor) else value)
