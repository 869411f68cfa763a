"""The spec and the arguments that an export needs, from the inputs or from the user's files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..base.errors import Dy2labError
from ..base.python_compat import get_signature
from ..diagnosis.stages.train_mode import has_training_layer
from ..engines.export_options import ExportOptions
from ..engines.onnx.files import OnnxFile, is_onnx_path
from ..engines.target import TargetContext, build_target_context
from ..importer.parameters import has_declared_type
from ..importer.saved import find_program_file, read_saved_model
from ..ir.graph import Program, Value
from ..ir.types import Shape, TensorType
from ..isolation.debug_target import Arguments, DebugTarget
from ..isolation.flattening import flatten_arguments
from ..isolation.signature import get_parameter_names, get_target_function
from ..isolation.specs import find_conflicts
from ..isolation.tree_utils import iter_named_leaves, map_leaves
from ..recording.observer import iter_named_items

_MAX_PARAMETER_COUNT = 256


def prepare_export(
    target_context: TargetContext, target: Any, input_spec: Any, options: ExportOptions
) -> tuple[TargetContext, ExportOptions]:
    """Return `target_context` and `options`, completed for an export. `target` and `input_spec` are the user's."""
    target_context = _restore_wrapper(unwrap_data_parallel(target_context, input_spec), target)
    if options.files is not None and is_onnx_path(options.files):
        path = os.path.abspath(options.files)
        signature = OnnxFile(path).read_signature()
        try:
            target_context, input_paths = _prepare_target(target_context, signature, options)
        except Dy2labError as error:
            raise Dy2labError(f"{path} may come from another model than `{target_context.name}`. {error}") from None
        options = replace(options, files=None, onnx_file=path, input_paths=input_paths, drops_unused_inputs=True)
        return target_context, options
    if options.files is not None:
        program_file = find_program_file(options.files).absolute()
        target_context, input_paths = _prepare_target(target_context, read_saved_model(program_file)[0], options)
        # The model is exported again only to be compared with the files, so that export should not fail.
        options = replace(options, files=str(program_file), input_paths=input_paths, drops_unused_inputs=True)
        return target_context, options
    spec_source = options.spec_source
    if target_context.has_spec:
        spec_source = "decorator" if input_spec is None else "argument"
    target_context, _ = _prepare_target(target_context, None, options)
    is_plain_save = target_context.framework.is_paddle and not options.keeps_signature
    keeps_train_mode = is_plain_save and has_training_layer(target_context.debug_target)
    return target_context, replace(options, spec_source=spec_source, keeps_train_mode=keeps_train_mode)


def unwrap_data_parallel(target_context: TargetContext, input_spec: Any) -> TargetContext:
    """Return the context of the layer that `jit.save` saves for a `DataParallel` target; any other is unchanged."""
    debug_target, framework = target_context.debug_target, target_context.framework
    if not (framework.is_paddle and isinstance(debug_target.target, framework.api.DataParallel)):
        return target_context
    return build_target_context(debug_target.target._layers, debug_target.inputs, input_spec, target_context.definition)


def _restore_wrapper(target_context: TargetContext, target: Any) -> TargetContext:
    """Return `target_context` with the `to_static` wrapper of a function target, since `jit.save` reads its spec."""
    function, framework = target.func if isinstance(target, partial) else target, target_context.framework
    if framework.is_paddle and isinstance(function, framework.static_function):
        return replace(target_context, debug_target=replace(target_context.debug_target, target=function))
    return target_context


def _prepare_target(
    target_context: TargetContext, saved: Program | None, options: ExportOptions
) -> tuple[TargetContext, tuple[str, ...]]:
    """Return `target_context` with a spec and positional arguments, and the argument path of each input of `saved`."""
    debug_target = replace(
        target_context.debug_target,
        inputs=[convert_to_positional(target_context, arguments) for arguments in target_context.debug_target.inputs],
    )
    if not options.keeps_signature:
        require_positional_arguments(debug_target)
    calls = [_get_tensor_types(target_context, arguments) for arguments in debug_target.inputs]
    types = {path: _unify_types(path, calls) for path in calls[0]}
    saved_types = _match_saved_inputs(target_context, debug_target.inputs[0], saved, types) if saved else {}
    if saved:
        types = _propagate_dynamic_dimensions(types, saved_types)
    if saved or debug_target.spec is None:
        debug_target.spec = _build_spec(target_context, debug_target.inputs[0], types)
    else:
        debug_target.spec = map_leaves(
            partial(_convert_example_tensor, target_context.framework.api), debug_target.spec
        )
    if saved:
        _require_matching_spec(debug_target, saved)
    return replace(target_context, debug_target=debug_target), tuple(saved_types)


def _convert_example_tensor(api: Any, entry: Any) -> Any:
    """Return the `InputSpec` that `jit.save` uses for a tensor in `input_spec`; any other `entry` is unchanged."""
    return api.static.InputSpec.from_tensor(entry) if isinstance(entry, api.Tensor) else entry


def convert_to_positional(target_context: TargetContext, arguments: Arguments) -> Arguments:
    """Return `arguments` with only the keyword-only ones left in `kwargs`."""
    target = target_context.debug_target.target
    names = get_parameter_names(target, _MAX_PARAMETER_COUNT)
    if not (indices := [names.index(name) for name in arguments.kwargs if name in names]):
        return arguments
    try:
        bound = get_signature(get_target_function(target)).bind(*arguments.args, **arguments.kwargs)
    except TypeError as error:
        raise Dy2labError(f"The arguments do not fit the signature of `{target_context.name}`: {error}.") from None
    bound.apply_defaults()
    keywords = {name: value for name, value in arguments.kwargs.items() if name not in names}
    return Arguments(bound.args[: max(indices) + 1], keywords)


def require_positional_arguments(debug_target: DebugTarget) -> None:
    """Raise `Dy2labError` if a call of the prepared `debug_target` has an argument that `jit.save` cannot pass."""
    if name := next((name for arguments in debug_target.inputs for name in arguments.kwargs), None):
        raise Dy2labError(
            f"A model that `jit.save` exports takes its arguments by position, and `{name}` is keyword-only. "
            "Export a function that passes it."
        )


def _name_arguments(target_context: TargetContext, arguments: Arguments) -> list[tuple[str, Any]]:
    return list(zip(get_parameter_names(target_context.debug_target.target, len(arguments.args)), arguments.args))


def _get_tensor_types(target_context: TargetContext, arguments: Arguments) -> dict[str, TensorType]:
    types = {}
    leaves = flatten_arguments(
        target_context.debug_target.target, arguments.args, (np.ndarray, target_context.framework.api.Tensor)
    )
    for path, leaf in leaves.items():
        if isinstance(leaf, np.ndarray):
            types[path] = TensorType(leaf.shape, leaf.dtype.name)
        else:
            value_info = target_context.framework.inspect_tensor(leaf)
            types[path] = TensorType(value_info.shape or (), value_info.dtype or "")
    return types


def _unify_types(name: str, calls: Sequence[dict[str, TensorType]]) -> TensorType:
    """Return the type of the argument `name`, with a dynamic dimension where the sizes in `calls` differ."""
    first = calls[0][name]
    shapes = [call[name].shape for call in calls if name in call and len(call[name].shape) == len(first.shape)]
    return TensorType(tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes)), first.dtype)


def _match_saved_inputs(
    target_context: TargetContext, arguments: Arguments, saved: Program, call_types: dict[str, TensorType]
) -> dict[str, TensorType]:
    """Return the type of each input of `saved`, by the path of the argument that feeds it.

    If the call passes further tensors, an input is identified by its name, or else by being the only one of its type.
    """
    paths = list(call_types)
    if len(paths) != len(saved.body.args):
        names = dict(
            pair
            for named in _name_arguments(target_context, arguments)
            for pair in _list_default_names(named[0], *named)
        )
        specs = flatten_arguments(
            target_context.debug_target.target,
            target_context.debug_target.spec or (),
            target_context.framework.api.static.InputSpec,
        )
        names |= {path: spec.name for path, spec in specs.items() if spec.name}
        paths = [_find_argument(value, names, call_types) for value in saved.body.args]
    if None in paths or len(set(paths)) < len(paths):
        raise Dy2labError(
            f"The exported model takes the tensors {[value.name for value in saved.body.args]}, but the call passes "
            f"{list(call_types)}. Pass one tensor for each of its inputs, or an `input_spec` that has their names."
        )
    return {
        path: value.type for path, value in zip(paths, saved.body.args) if path and isinstance(value.type, TensorType)
    }


def _list_default_names(name: str, path: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield the path of each leaf of `value`, with the name that Paddle gives to its `InputSpec` if that has none."""
    if isinstance(value, dict | list | tuple):
        names = map(str, value) if isinstance(value, dict) else (f"{name}_{index}" for index in range(len(value)))
        for item_name, (suffix, item) in zip(names, iter_named_items(value)):
            yield from _list_default_names(item_name, path + suffix, item)
    else:
        yield path, name


def _find_argument(saved_input: Value, names: dict[str, str], call_types: dict[str, TensorType]) -> str | None:
    named = [path for path in call_types if names.get(path) == saved_input.name]
    candidates = named or [path for path, actual in call_types.items() if has_declared_type(actual, saved_input)]
    return candidates[0] if len(candidates) == 1 else None


def _propagate_dynamic_dimensions(
    call_types: dict[str, TensorType], saved_types: dict[str, TensorType]
) -> dict[str, TensorType]:
    """Return `saved_types` and the types of pruned inputs, whose sizes must vary together with the saved ones."""
    sizes = {
        size
        for name in saved_types
        for size, saved_size in zip(call_types[name].shape, saved_types[name].shape)
        if saved_size is None
    }

    def make_dynamic(shape: Shape) -> Shape:
        return tuple(None if size in sizes else size for size in shape)

    return {
        name: saved_types.get(name) or TensorType(make_dynamic(call_type.shape), call_type.dtype)
        for name, call_type in call_types.items()
    }


def _build_spec(target_context: TargetContext, arguments: Arguments, types: dict[str, TensorType]) -> list[Any]:
    def build_entry(parameter: str, argument: Any) -> Any:
        names = (name for name, _ in iter_named_leaves(parameter, argument))

        def convert_leaf(leaf: Any) -> Any:
            if (name := next(names)) not in types:
                return leaf
            label = name if name.isidentifier() else None
            return target_context.framework.api.static.InputSpec(list(types[name].shape), types[name].dtype, label)

        return map_leaves(convert_leaf, argument)

    return [build_entry(*pair) for pair in _name_arguments(target_context, arguments)]


def _require_matching_spec(debug_target: DebugTarget, saved: Program) -> None:
    for arguments in debug_target.inputs:
        if conflict := next(find_conflicts(debug_target, arguments), None):
            raise Dy2labError(
                f"The inputs do not fit the spec that {saved.name!r} was exported with: {conflict.description} "
                f"Pass inputs that fit, or export it again. {conflict.fix}"
            )
