"""Calls `paddle.jit.save` as the user would, and records the program that it writes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import paddle
from paddle.jit import api
from paddle.jit.dy2static.program_translator import ASTStaticFunction, StaticFunction
from paddle.static import pir_io

from ...isolation.debug_target import DebugTarget
from ...isolation.flattening import flatten_arguments
from ...isolation.tree_utils import iter_named_leaves, map_leaves
from ...recording.run import Emit, RunMetadata
from ..export_options import ExportOptions
from ..exported import OutputLayout
from .hooks import wrap_function


class ModelSaver:
    """Saves `debug_target.target` under `prefix`. `state_keys` maps each tensor's name to its `state_dict` key."""

    def __init__(
        self, debug_target: DebugTarget, options: ExportOptions, prefix: str, state_keys: Mapping[str, str], emit: Emit
    ) -> None:
        self._debug_target, self._options, self._prefix = debug_target, options, prefix
        self._state_keys, self._emit = state_keys, emit
        self.program: Any = None  # as it was written, with its source locations; unpruned if it was not written
        self._latest: tuple[Any, Any] | None = None  # the static function that was traced last, and its program
        self._saved: tuple[Any, Any] | None = None  # the same, for the file under `prefix`

    def save_model(self) -> None:
        """Call `jit.save`. If it raises, emit the names of the parameters that it cannot save."""
        target, input_spec, keywords = self._build_save_arguments()
        try:
            with (
                wrap_function(ASTStaticFunction, "concrete_program_specify_input_spec", self._record_trace),
                wrap_function(api, "save_inference_model", self._record_write),
            ):
                paddle.jit.save(target, self._prefix, input_spec, **keywords)
        except Exception:
            if self._latest:
                self.program = self.program or self._latest[1].main_program
                self._emit(RunMetadata(unsaved_parameters=self._find_unsaved_parameters(*self._latest)))
            raise

    def _build_save_arguments(self) -> tuple[Any, Any, dict[str, Any]]:
        options, target, input_spec = self._options, self._debug_target.target, self._debug_target.spec
        keywords: dict[str, Any] = dict(options.further_keywords, skip_prune_program=options.skip_prune_program)
        if options.output_spec is not None:
            keywords["output_spec"] = list(options.output_spec)
        if options.input_names is not None:
            keywords["input_names_after_prune"] = list(options.input_names)
        # `jit.save` accepts no bound method. A derived spec goes to `to_static`, so that it causes no error.
        is_accepted = isinstance(target, paddle.nn.Layer | StaticFunction) or inspect.isfunction(target)
        is_wrapped_here = options.keeps_signature or options.spec_source == "derived" or not is_accepted
        if is_wrapped_here:
            target = paddle.jit.to_static(target, input_spec=input_spec, full_graph=True, backend=None)
        has_own_spec = is_wrapped_here or options.spec_source in ("decorator", "none")
        return target, None if has_own_spec and options.input_names is None else input_spec, keywords

    def _record_trace(self, trace_function: Callable[..., Any], static_function: Any, *args: Any, **kwargs: Any) -> Any:
        cached_programs = static_function._program_cache.concrete_programs()
        concrete_program = trace_function(static_function, *args, **kwargs)
        if concrete_program in cached_programs:
            self._emit(RunMetadata(saved_cached_program=True))
        if self._options.keeps_signature:
            _copy_outputs(concrete_program)
        self._latest = static_function, concrete_program
        return concrete_program

    def _record_write(self, write_files: Callable[..., None], **kwargs: Any) -> None:
        if kwargs["path_prefix"] != self._prefix:  # another static method of the layer
            return write_files(**kwargs)
        self._saved = self._latest
        with wrap_function(pir_io, "normalize_pir_program", self._record_pruning):
            return write_files(**kwargs)

    def _record_pruning(
        self, prune_program: Callable[..., Any], program: Any, inputs: list[Any], outputs: list[Any], **kwargs: Any
    ) -> Any:
        try:
            self.program = prune_program(
                program, [] if self._options.drops_unused_inputs else inputs, outputs, **kwargs
            )
        except ValueError:
            # Paddle's error does not name the unused input. Prune again with no required input, and see which remain.
            used_names = _list_input_names(prune_program(program, [], outputs, **kwargs))
            unused_names = {value.name for value in inputs} - set(used_names)
            paths = [path for path, value in self._get_inputs().items() if value.name in unused_names]
            self._emit(RunMetadata(unused_inputs=paths))
            raise
        return self.program

    def _get_inputs(self) -> dict[str, Any]:
        """Return each input of the unpruned program, by the path of its argument."""
        assert self._saved, "`jit.save` traces a function before it writes the files"
        static_function, concrete_program = self._saved
        arguments = concrete_program.inputs[1:] if static_function.class_instance else concrete_program.inputs
        return flatten_arguments(self._debug_target.target, arguments, paddle.pir.Value)

    def find_input_paths(self, call_paths: Sequence[str]) -> tuple[str, ...]:
        """Return the item of `call_paths`, the tensors of a call, that feeds each input of the saved program."""
        inputs = self._get_inputs()
        # `jit.save` flattens a nested spec for a wrapped function. The inputs are then fed by position.
        paths = list(inputs) if set(inputs) <= set(call_paths) or len(inputs) != len(call_paths) else call_paths
        remaining = zip(paths, inputs.values())  # consumed in order, since two inputs may have one name
        names = _list_input_names(self.program)
        return tuple(next(path for path, value in remaining if value.name == name) for name in names)

    def build_output_layout(self) -> OutputLayout:
        """Return the position of each output of the saved program in the target's result."""
        assert self._saved, "`jit.save` traces a function before it writes the files"
        outputs, selection = self._saved[1].outputs, self._options.output_spec
        if isinstance(outputs, list) and len(outputs) == 1:  # conversion wraps a single result
            outputs = outputs[0]
        flat_ids = (leaf.id for leaf in paddle.utils.flatten(outputs) if isinstance(leaf, paddle.pir.Value))
        index_by_id = {value_id: index for index, value_id in enumerate(dict.fromkeys(flat_ids))}
        indices = {
            name: index_by_id.get(leaf.id)
            for name, leaf in iter_named_leaves("output", outputs)
            if isinstance(leaf, paddle.pir.Value)
        }
        is_ignored = selection is not None and len(selection) == len(index_by_id)  # Paddle prunes, but never reorders
        return OutputLayout(outputs, indices, None if is_ignored else selection)

    def _find_unsaved_parameters(self, static_function: Any, concrete_program: Any) -> list[str]:
        owner = static_function.class_instance
        saved_names = {tensor.name for tensor in owner.to_static_state_dict().values()} if owner is not None else ()
        names = (tensor.name for tensor in concrete_program.parameters[0])
        return [self._state_keys.get(name) or name for name in names if name not in saved_names]


def _copy_outputs(concrete_program: Any) -> None:
    """Return each output through an op of its own. `jit.save` drops a repeated one, and saves `x + 1` as `x`."""
    copies: dict[int, Any] = {}  # the latest of each value; the predictor would merge two copies of one operand

    def copy_leaf(leaf: Any) -> Any:
        if not (isinstance(leaf, paddle.pir.Value) and leaf.is_dense_tensor_type()):
            return leaf
        copy = copies[leaf.id] = paddle.assign(copies.get(leaf.id, leaf))
        copy.get_defining_op().callstack = []  # it belongs to no line of the model
        return copy

    with paddle.static.program_guard(concrete_program.main_program):
        concrete_program.outputs = map_leaves(copy_leaf, concrete_program.outputs)


def _list_input_names(program: Any) -> list[str]:
    return [op.attrs()["name"] for op in program.global_block().ops if op.name() in ("pd_op.data", "pd_op.feed")]
