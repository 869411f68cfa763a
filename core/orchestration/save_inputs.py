"""The inputs on which a watched `jit.save` is checked: from a file, from the user's calls, or from the spec."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import Dy2labError
from ..engines.export_options import ExportOptions
from ..engines.run_kind import EAGER, SAVED
from ..engines.target import TargetContext, build_target_context
from ..ir.types import TensorType
from ..isolation.debug_target import Arguments, Call
from ..isolation.flattening import flatten_arguments
from ..isolation.signature import get_parameter_names
from ..isolation.specs import find_conflicts, get_spec_type
from ..isolation.tree_utils import iter_named_leaves, map_leaves
from ..recording.store import DEFAULT_BUDGET_BYTES
from .export_spec import convert_to_positional
from .scheduler import RunOptions, RunScheduler

# The sizes of a dynamic first axis and of any other, and the lowest integer, in the order in which they are tried.
_GENERATED_SIZES = ((2, 32, 0), (1, 64, 0), (1, 64, 1), (1, 224, 0), (1, 320, 0), (4, 4, 0), (1, 1, 0))


class InputArrays(NamedTuple):
    """The content of the file given as `--inputs`."""

    path: str
    arrays: Mapping[str, np.ndarray]


class SelectedInputs(NamedTuple):
    """Calls that the eager model accepts, and a sentence that says where they come from."""

    inputs: list[Arguments]
    description: str


def select_inputs(
    context: TargetContext, recorded_inputs: Sequence[Arguments], file: InputArrays | None, timeout: float | None
) -> SelectedInputs:
    """Return the first inputs that the eager model accepts, or raise `Dy2labError`. `context` has the saved spec."""
    candidates = [_read_inputs(context, file)] if file else list(_list_candidates(context, recorded_inputs))
    if not candidates:
        raise Dy2labError("It has no `input_spec`, and it was not called before, so there are no inputs to run it on.")
    debug_target, calls = context.debug_target, [arguments for inputs, _ in candidates for arguments in inputs]
    options = RunOptions(SAVED, False, timeout, True, DEFAULT_BUDGET_BYTES, None, ExportOptions(), False)
    scheduler = RunScheduler(
        build_target_context(debug_target.target, calls, debug_target.spec, context.definition), options, lambda _: None
    )
    try:
        start_index, failures = 0, []
        for candidate in candidates:
            indices = range(start_index, start_index := start_index + len(candidate.inputs))
            failure = scheduler.wait_for_eager_run(scheduler.start_run(list(map(Call, indices)), EAGER)).failure
            if failure is None:
                return candidate
            failures.append(failure)
    finally:
        scheduler.job_backend.cancel()
    advice = "" if file else " Call the model before `jit.save`, or pass `--inputs FILE.npz` to `dy2lab run`."
    raise Dy2labError(
        f"{candidates[0].description} The eager model fails on them.{advice}\n"
        f"{failures[0].error_type or failures[0].kind}: {failures[0].reason}"
    )


def _list_candidates(context: TargetContext, recorded_inputs: Sequence[Arguments]) -> Iterator[SelectedInputs]:
    spec, api = context.debug_target.spec, context.framework.api
    if spec is None:  # `jit.save` writes the program of the latest call
        inputs = list(recorded_inputs[-1:])
    else:  # it uses the defaults of any further parameters
        inputs = [Arguments(convert_to_positional(context, call).args[: len(spec)], {}) for call in recorded_inputs]
        debug_target = replace(context.debug_target, inputs=inputs)
        inputs = [call for call in inputs if all(item.is_extra_input for item in find_conflicts(debug_target, call))]
    if inputs:
        yield SelectedInputs(inputs, "The inputs are those that your code passed to the model.")
    if spec is None:
        return
    if not flatten_arguments(context.debug_target.target, spec, api.static.InputSpec):
        yield SelectedInputs([Arguments(tuple(spec), {})], "The inputs are the examples in `input_spec`.")
        return
    reason = ", since the calls that your code made do not fit the export" if recorded_inputs else ""
    descriptions = set()
    for sizes in _GENERATED_SIZES:
        arguments = _generate_arguments(api, spec, *sizes)
        tensors = flatten_arguments(context.debug_target.target, arguments.args, api.Tensor)
        shapes = ", ".join(f"`{path}` {list(tensor.shape)}" for path, tensor in tensors.items())
        if (shapes, sizes[-1]) not in descriptions:
            descriptions.add((shapes, sizes[-1]))
            yield SelectedInputs([arguments], f"The inputs were generated from the spec ({shapes}){reason}.")


def _generate_arguments(api: Any, spec: Sequence[Any], batch_size: int, other_size: int, min_integer: int) -> Arguments:
    """Return arguments for `spec`. Floats are standard normal, and integers at most 1, so that they can be indices."""
    generator = np.random.default_rng(0)

    def generate_leaf(entry: Any) -> Any:
        if not isinstance(entry, api.static.InputSpec):
            return entry
        spec_shape, dtype = (spec_type := get_spec_type(entry)).shape, spec_type.dtype
        shape = [(other_size if axis else batch_size) if size is None else size for axis, size in enumerate(spec_shape)]
        is_integer = "int" in dtype or dtype == "bool"
        array = generator.integers(min_integer, 2, shape) if is_integer else generator.standard_normal(shape)
        return api.to_tensor(array).astype(dtype)

    return Arguments(tuple(map_leaves(generate_leaf, spec)), {})


def _read_inputs(context: TargetContext, file: InputArrays) -> SelectedInputs:
    """Return the call that has the arrays of `file`, which are named after the inputs or are `arr_0`, `arr_1`, ..."""
    debug_target, api = context.debug_target, context.framework.api
    spec = debug_target.spec
    if spec is None:
        spec = [api.static.InputSpec([]) for _ in file.arrays]
    entries = flatten_arguments(debug_target.target, spec, (api.static.InputSpec, api.Tensor))
    names = [
        getattr(entry, "name", None) if isinstance(entry, api.static.InputSpec) else None for entry in entries.values()
    ]
    tensors = {}
    for index, ((path, entry), name) in enumerate(zip(entries.items(), names)):
        keys = (name, path, path.rpartition("['")[2].removesuffix("']"), f"arr_{index}")
        if (key := next((key for key in keys if key in file.arrays), None)) is None:
            raise Dy2labError(f"{file.path} has no array for the input {name or path!r}; it has {list(file.arrays)}.")
        array = file.arrays[key]
        expected_type = get_spec_type(entry) if context.has_spec else TensorType(array.shape, array.dtype.name)
        tensors[path] = _convert_array(api, array, expected_type.dtype, f"The array {key!r} of {file.path}")
    named_entries = zip(get_parameter_names(debug_target.target, len(spec)), spec)
    leaves = (tensors.get(path, leaf) for pair in named_entries for path, leaf in iter_named_leaves(*pair))
    arguments = Arguments(tuple(map_leaves(lambda _: next(leaves), list(spec))), {})
    if conflict := next(find_conflicts(debug_target, arguments), None):
        raise Dy2labError(f"The arrays of {file.path} do not fit the export: {conflict.description}")
    return SelectedInputs([arguments], f"The inputs are the arrays of {file.path}.")


def _convert_array(api: Any, array: np.ndarray, dtype: str, description: str) -> Any:
    """Return `array` as a tensor of `dtype`. Only a float may be rounded, since NumPy's default is float64."""
    is_rounded = array.dtype.kind == "f" and "float" in dtype
    with np.errstate(all="ignore"):
        converted = (
            array.real.astype("float32" if dtype == "bfloat16" else dtype)
            if "complex" not in dtype
            else array.astype(dtype)
        )
    if not (is_rounded or np.array_equal(converted, array, equal_nan=True)):
        raise Dy2labError(f"{description} has the dtype {array.dtype.name}, and values that {dtype} cannot hold.")
    return api.to_tensor(converted).astype(dtype)
