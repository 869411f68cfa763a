"""Compares `input_spec` with the arguments of a call, and derives specs and trial sizes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..base.python_compat import DICT_TYPES
from ..ir.types import Shape, TensorType, format_shape
from ..recording.observer import MISSING
from .debug_target import Arguments, Call, DebugTarget
from .flattening import flatten_arguments
from .signature import get_max_argument_count, get_named_arguments, get_parameter_names
from .tree_utils import iter_named_leaves

_MAX_DOUBLED_ELEMENTS = 100_000
_MAX_SUGGESTION_CHARACTERS = 400


class SpecConflict(NamedTuple):
    """A difference between the input spec and the arguments of a call, with its fix."""

    description: str
    fix: str
    is_extra_input: bool = False  # the call passes a tensor that the spec omits


def _is_spec(entry: Any) -> bool:
    return type(entry).__name__ == "InputSpec"


def _has_shape(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not _is_spec(value)


def _get_shape(spec: Any) -> Shape:
    return tuple(None if size is None or size < 0 else size for size in spec.shape)


def _get_dtype_name(value: Any) -> str:
    return str(value.dtype).rpartition(".")[2].lower()


def get_spec_type(entry: Any) -> TensorType:
    """Return the type that an `InputSpec` or an example tensor declares."""
    return TensorType(_get_shape(entry), _get_dtype_name(entry))


def _iter_spec_entries(debug_target: DebugTarget, arguments: Arguments) -> Iterator[tuple[str, Any, Any]]:
    """Yield the path, the spec entry and the argument for each leaf of the spec. An argument may be `MISSING`."""
    spec = debug_target.spec or ()
    argument_leaves = dict(
        leaf
        for pair in get_named_arguments(debug_target.target, arguments).items()
        for leaf in iter_named_leaves(*pair)
    )
    for parameter, entry in zip(get_parameter_names(debug_target.target, len(spec)), spec):
        for name, leaf in iter_named_leaves(parameter, entry):
            yield name, leaf, argument_leaves.get(name, MISSING)


def has_dynamic_dimensions(debug_target: DebugTarget) -> bool:
    """Return whether the input spec of `debug_target` has a dynamic dimension."""
    return any(_is_spec(leaf) and None in _get_shape(leaf) for _, leaf in iter_named_leaves("", debug_target.spec))


def find_conflicts(debug_target: DebugTarget, arguments: Arguments) -> Iterator[SpecConflict]:
    """Yield each conflict between the input spec of `debug_target` and `arguments`."""
    entries, count = list(_iter_spec_entries(debug_target, arguments)), len(debug_target.spec or ())
    if count > (max_count := get_max_argument_count(debug_target.target)):
        noun = "argument" if max_count == 1 else "arguments"
        description = f"`input_spec` has {count} entries, but the function takes {max_count} {noun}."
        yield SpecConflict(description, "Give one entry for each argument except `self`, in order.")
        return
    for parameter, value in list(get_named_arguments(debug_target.target, arguments).items())[:count]:
        passed = [name for name, leaf in iter_named_leaves(parameter, value) if _has_shape(leaf)]
        if extra := [name for name in passed if name != parameter and all(name != entry[0] for entry in entries)]:
            description = f"The call passes `{extra[0]}`, which `input_spec` has no entry for."
            yield SpecConflict(
                description, f"Give the spec for `{parameter}` the same structure as the argument.", True
            )
    for name, entry, value in entries:
        if conflict := (_find_tensor_conflict if _is_spec(entry) else _find_constant_conflict)(name, entry, value):
            yield conflict


def find_fixed_dimension(debug_target: DebugTarget, other_spec: Any) -> tuple[str, int, int] | None:
    """Return the path, axis and size of a dimension that is dynamic in `subject.spec` and fixed in `other_spec`."""
    other_entries = flatten_arguments(debug_target.target, other_spec or (), object)
    for path, entry in flatten_arguments(debug_target.target, debug_target.spec or (), object).items():
        if _is_spec(entry) and _is_spec(other_entry := other_entries.get(path)):
            for axis, (size, other_size) in enumerate(zip(_get_shape(entry), _get_shape(other_entry))):
                if size is None and other_size is not None:
                    return path, axis, other_size
    return None


def _find_constant_conflict(name: str, entry: Any, value: Any) -> SpecConflict | None:
    if value is MISSING or _has_shape(entry) or (type(value) is type(entry) and value == entry):
        return None
    passed = "a tensor" if _has_shape(value) else repr(value)
    return SpecConflict(
        f"`input_spec` fixes `{name}` at {entry!r} in the program, but the call passes {passed}.",
        f"Leave `{name}` out of the spec, or pass it as a tensor with an `InputSpec` of its own.",
    )


def _find_tensor_conflict(name: str, entry: Any, value: Any) -> SpecConflict | None:
    expected_shape = _get_shape(entry)
    declared = f"`input_spec` declares `{name}` as {_get_dtype_name(entry)}{format_shape(expected_shape)}"
    if not _has_shape(value):
        passed = "no such argument" if value is MISSING else f"the {type(value).__name__} {repr(value)[:40]}"
        fix = f"Pass `{name}` as a tensor, or put what you pass in the spec."
        return SpecConflict(f"{declared}, but the call passes {passed}.", fix)
    shape = suggested_shape = tuple(value.shape)
    if len(shape) == len(expected_shape):
        suggested_shape = tuple(
            size if expected_size == size else None for size, expected_size in zip(shape, expected_shape)
        )
    if suggested_shape == expected_shape and _get_dtype_name(value) == _get_dtype_name(entry):
        return None
    description = f"{declared}, but the call passes {_get_dtype_name(value)}{format_shape(shape)}."
    return SpecConflict(description, f'Declare it as `InputSpec({list(suggested_shape)}, "{_get_dtype_name(value)}")`.')


class _Dimension(NamedTuple):
    """A dynamic dimension of one tensor of a call."""

    leaf_index: int
    axis: int
    size: int


def generate_size_trials(debug_target: DebugTarget, index: int) -> list[Call]:
    """Return calls on the input at `index` with other sizes for its dynamic dimensions."""
    arguments = debug_target.inputs[index]
    dynamic_axes = {
        id(value): [axis for axis, size in enumerate(_get_shape(entry)) if size is None]
        for _, entry, value in _iter_spec_entries(debug_target, arguments)
        if _is_spec(entry) and _has_shape(value) and len(value.shape) == len(entry.shape) and 0 not in value.shape
    }
    leaves = [leaf for _, leaf in iter_named_leaves("", arguments)]
    dimensions = [
        _Dimension(leaf_index, axis, int(leaf.shape[axis]))
        for leaf_index, leaf in enumerate(leaves)
        for axis in dynamic_axes.get(id(leaf), ())
    ]
    is_small = all(math.prod(leaf.shape) < _MAX_DOUBLED_ELEMENTS for leaf in leaves if id(leaf) in dynamic_axes)

    def build_call(new_sizes: dict[_Dimension, int]) -> Call:
        shapes = [list(map(int, leaf.shape)) if dynamic_axes.get(id(leaf)) else None for leaf in leaves]
        for dimension, size in new_sizes.items():
            (shapes[dimension.leaf_index] or [])[dimension.axis] = size
        return Call(index, True, tuple(tuple(shape) if shape else None for shape in shapes))

    return list(dict.fromkeys(map(build_call, _choose_sizes(dimensions, is_small)))) if dimensions else []


def _choose_sizes(dimensions: list[_Dimension], is_small: bool) -> Iterator[dict[_Dimension, int]]:
    """Yield the new sizes of each trial. A large input is halved where a small one is doubled.

    The spec does not say which dimensions must stay equal, so they vary in ever smaller groups: those of one size,
    those of one size and axis, and each alone. The eager model rejects a group that breaks a constraint.
    """
    by_size = _group_dimensions(dimensions, lambda dimension: dimension.size)
    by_axis = _group_dimensions(dimensions, lambda dimension: (dimension.axis, dimension.size))
    yield from (dict.fromkeys(group, 1) for group in (*by_size, *by_axis) if group[0].size != 1)
    if is_small:
        yield {dimension: dimension.size * 2 for dimension in dimensions}
        yield {dimension: dimension.size + 1 for dimension in dimensions}
    for group in (*by_size, *by_axis, *([dimension] for dimension in dimensions)):
        size = group[0].size
        yield dict.fromkeys(group, size * 2 if is_small or size == 1 else size // 2)


def _group_dimensions(dimensions: list[_Dimension], get_key: Callable[[_Dimension], object]) -> list[list[_Dimension]]:
    groups: dict[object, list[_Dimension]] = {}
    for dimension in dimensions:
        groups.setdefault(get_key(dimension), []).append(dimension)
    return list(groups.values())


def suggest_spec(debug_target: DebugTarget) -> str | None:
    """Return the source of an input spec for the inputs, or None if it would have no dynamic dimension.

    A dimension is dynamic if the inputs differ in it, or if it is the first axis and may be a batch.
    """
    text = _format_spec_entry([list(arguments.args) for arguments in debug_target.inputs])
    return (
        text if text and re.search(r"InputSpec\(\[[^]]*None", text) and len(text) < _MAX_SUGGESTION_CHARACTERS else None
    )


def _format_spec_entry(values: list[Any]) -> str | None:
    """Return the source of a spec entry that accepts all of `values`, or None if there is none."""
    first = values[0]
    if _has_shape(first):
        if not all(_has_shape(value) and len(value.shape) == len(first.shape) for value in values):
            return None
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*(value.shape for value in values))]
        return f'InputSpec({[None, *shape[1:]] if shape not in ([], [1]) else shape}, "{_get_dtype_name(first)}")'
    if isinstance(first, bool | int | float | str | None):
        return repr(first) if all(repr(value) == repr(first) for value in values) else None
    if not all(type(value) is type(first) for value in values):
        return None
    if isinstance(first, DICT_TYPES) and all(value.keys() == first.keys() for value in values):
        items = {key: _format_spec_entry([value[key] for value in values]) for key in first}
        return None if None in items.values() else f"{{{', '.join(f'{key!r}: {item}' for key, item in items.items())}}}"
    if isinstance(first, list | tuple) and all(len(value) == len(first) for value in values):
        entries = [_format_spec_entry(list(items_at_index)) for items_at_index in zip(*values)]
        return None if None in entries else f"[{', '.join(map(str, entries))}]"
    return None
