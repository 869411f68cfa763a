"""Indexed reads and writes of static values, with the semantics of eager mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle import _C_ops

from ..static_graph import (
    StaticValue,
    build_loop,
    convert_to_index,
    convert_to_value,
    get_size,
    get_sizes,
)

_FULL_SLICE = slice(None)
_MAX_BOUND = 2**31 - 1


def _is_mask(item: Any) -> bool:
    return isinstance(item, StaticValue) and item.dtype == paddle.bool


def _is_advanced(item: Any) -> bool:
    return isinstance(item, StaticValue) and (item.ndim > 0 or _is_mask(item))


def _has_dynamic_bound(item: slice) -> bool:
    return any(isinstance(bound, StaticValue) for bound in (item.start, item.stop, item.step))


def _is_full_slice(item: Any) -> bool:
    return type(item) is slice and item.start is None and item.stop is None and item.step is None


def _expand_index(index: Sequence[Any], rank: int) -> list[Any]:
    """Return `index` with a full slice for each omitted axis."""
    used_count = sum(item.ndim if _is_mask(item) else item is not None and item is not ... for item in index)
    items = list(index) if any(item is ... for item in index) else [*index, ...]
    return [part for item in items for part in ([_FULL_SLICE] * (rank - used_count) if item is ... else [item])]


def _normalize_position(position: Any, x: Any, axis: int) -> Any:
    """Return the non-negative form of `position`, an int or an integer static value, on `axis` of `x`."""
    if not isinstance(position, StaticValue):
        return position if position >= 0 else position + get_size(x, axis)
    position = convert_to_index(position)
    return position + (position < 0).cast("int64") * get_size(x, axis)


def _resolve_slice(item: slice, size: Any) -> tuple[Any, Any, Any]:
    """Return `item.indices(size)`. Each of the four numbers may be a static value."""
    if not (isinstance(size, StaticValue) or _has_dynamic_bound(item)):
        return item.indices(size)
    size = convert_to_index(size)
    step: Any = 1 if item.step is None else item.step
    is_backward = (step < 0).cast("int64") if isinstance(step, StaticValue) else convert_to_index(int(step < 0))
    low, high = -is_backward, size - is_backward

    def clamp_bound(bound: Any) -> Any:
        bound = convert_to_index(bound)
        return paddle.minimum(paddle.maximum(paddle.where(bound < 0, bound + size, bound), low), high)

    start = high * is_backward if item.start is None else clamp_bound(item.start)
    stop = size - (size + 1) * is_backward if item.stop is None else clamp_bound(item.stop)
    return start, stop, step


def list_slice_positions(item: slice, size: Any) -> Any:
    """Return the int64 vector of the positions that `item` selects on an axis of `size`."""
    start, stop, step = _resolve_slice(item, size)
    if not any(isinstance(number, StaticValue) for number in (start, stop, step)):
        return paddle.arange(len(range(start, stop, step)), dtype="int64") * step + start
    start, stop, step = map(convert_to_index, (start, stop, step))
    count = paddle.maximum(-paddle.floor_divide(start - stop, step), convert_to_index(0))
    return paddle.arange(count, dtype="int64") * step + start


def take_rows(x: Any, positions: Any, axis: int = 0) -> Any:
    """Return the entries of `axis` at the vector `positions`. `gather` has the wrong shape if that is empty."""
    return paddle.index_select(x, positions, axis)


def _get_forward_bounds(item: slice) -> tuple[Any, Any]:
    return 0 if item.start is None else item.start, _MAX_BOUND if item.stop is None else item.stop


def _convert_bounds(bounds: Sequence[Any]) -> list[Any]:
    has_values = any(isinstance(bound, StaticValue) for bound in bounds)
    return list(map(convert_to_index, bounds)) if has_values else list(bounds)


def _read_slice(x: Any, axis: int, item: slice) -> Any:
    if isinstance(item.step, StaticValue) or (item.step or 1) < 0:
        return take_rows(x, list_slice_positions(item, get_size(x, axis)), axis)
    start, stop = _get_forward_bounds(item)
    if (item.step or 1) == 1 and not (_has_dynamic_bound(item) and x.dtype == paddle.float32):
        return paddle.slice(x, [axis], _convert_bounds([start]), _convert_bounds([stop]))
    # oneDNN's `slice` ignores bounds that are tensors. It has no kernel for `strided_slice`.
    return paddle.strided_slice(x, [axis], _convert_bounds([start]), _convert_bounds([stop]), [item.step or 1])


def read_basic_index(x: Any, index: Sequence[Any]) -> Any:
    """Return `x[index]` for an index of ints, integer scalars, slices, None and `...`."""
    items = _expand_index(index, x.ndim)
    axis_items = [item for item in items if item is not None]
    # oneDNN's `slice` would give a scalar the shape [1].
    is_float_scalar = x.dtype == paddle.float32 and not any(type(item) is slice for item in items)
    for axis, item in reversed(list(enumerate(axis_items))):
        if isinstance(item, StaticValue) or (type(item) is int and is_float_scalar):
            x = _read_position(x, axis, convert_to_index(item))
            del axis_items[axis]
    constant_items = [item if _is_constant_item(item) else _FULL_SLICE for item in axis_items]
    x = x if all(map(_is_full_slice, constant_items)) else x[tuple(constant_items)]
    for axis, item in enumerate(item for item in axis_items if type(item) is slice):
        x = x if _is_constant_item(item) else _read_slice(x, axis, item)
    result_items = [item for item in items if item is None or type(item) is slice]
    new_axes = [axis for axis, item in enumerate(result_items) if item is None]
    return paddle.unsqueeze(x, new_axes) if new_axes else x


def _is_constant_item(item: Any) -> bool:
    return type(item) is int or (not _has_dynamic_bound(item) and item.step in (None, 1))


def _read_position(x: Any, axis: int, position: Any) -> Any:
    if axis == 0 or all(size > 0 for size in x.shape):  # otherwise `gather` fails for an empty `x`
        return paddle.gather(x, position, axis)
    return paddle.squeeze(take_rows(x, paddle.unsqueeze(position, 0), axis), axis)


def _replace_masks(items: list[Any]) -> list[Any]:
    """Return `items` with the coordinates of the true elements in place of each mask."""
    expanded_items = []
    for item in items:
        if _is_mask(item):
            coordinates = paddle.nonzero(item)
            expanded_items += [coordinates[:, axis] for axis in range(item.ndim)]
        else:
            expanded_items.append(item)
    return expanded_items


def _insert_new_axes(x: Any, items: list[Any]) -> tuple[Any, list[Any]]:
    """Return `x` with an axis for each None and each 0-D mask in `items`, and the equivalent index into it."""
    axis, new_axes = 0, []
    for item in items:
        if item is None or (_is_mask(item) and not item.ndim):
            new_axes.append(axis)
        axis += max(item.ndim, 1) if item is not None and _is_mask(item) else 1
    items = [
        _FULL_SLICE if item is None else item.reshape([1]) if _is_mask(item) and not item.ndim else item
        for item in items
    ]
    return paddle.unsqueeze(x, new_axes) if new_axes else x, items


def _find_result_axis(items: list[Any]) -> int:
    """Return the first axis of the broadcast index arrays in the result. It is 0 unless they are adjacent."""
    kept_items = [item for item in items if type(item) is slice or _is_advanced(item)]
    axes = [axis for axis, item in enumerate(kept_items) if _is_advanced(item)]
    return axes[0] if axes and axes[-1] - axes[0] == len(axes) - 1 else 0


def read_advanced_index(x: Any, index: Sequence[Any]) -> Any:
    """Return `x[index]` for an index that contains masks or index arrays."""
    x, items = _insert_new_axes(x, _expand_index(index, x.ndim))
    items = _replace_masks(items)
    x = read_basic_index(x, [_FULL_SLICE if _is_advanced(item) else item for item in items])
    kept_items = [item for item in items if type(item) is slice or _is_advanced(item)]
    axes = [axis for axis, item in enumerate(kept_items) if _is_advanced(item)]
    arrays = [_normalize_position(kept_items[axis], x, axis) if axes[1:] else kept_items[axis] for axis in axes]
    result_axis = _find_result_axis(items)
    if axes != list(range(result_axis, result_axis + len(axes))):
        x = paddle.transpose(x, [*axes, *(axis for axis in range(x.ndim) if axis not in axes)])
    positions: Any = arrays[0]
    for offset, array in enumerate(arrays[1:], 1):
        positions = positions * get_size(x, result_axis + offset) + array
    if len(arrays) > 1:
        x = paddle.flatten(x, result_axis, result_axis + len(arrays) - 1)
    if positions.ndim == 1:
        return take_rows(x, positions, result_axis)
    sizes = get_sizes(x)
    rows = take_rows(x, paddle.flatten(positions), result_axis)
    return paddle.reshape(rows, [*sizes[:result_axis], *get_sizes(positions), *sizes[result_axis + 1 :]])


def _match_rank(value: Any, rank: int) -> Any:
    if value.ndim > rank:
        return paddle.squeeze(value, list(range(value.ndim - rank)))
    return paddle.unsqueeze(value, list(range(rank - value.ndim))) if value.ndim < rank else value


def write_index(x: Any, index: Sequence[Any], value: Any) -> Any:
    """Perform `x[index] = value` in place, and return the new version of `x`. The cost is that of the selection."""
    items: Any = _expand_index(index, x.ndim)
    value = convert_to_value(value)
    if not x.ndim or any(_is_mask(item) and not item.ndim for item in items):
        return _write_with_new_axes(x, items, value)
    if _is_mask(items[0]) and all(map(_is_full_slice, items[1:])) and not value.ndim:
        mask = paddle.unsqueeze(items[0], list(range(items[0].ndim, x.ndim))) if items[0].ndim < x.ndim else items[0]
        return paddle.masked_fill(x, mask, value)
    is_forward = all(
        type(item) is not slice or item.step is None or (type(item.step) is int and item.step > 0) for item in items
    )
    if is_forward and not any(map(_is_advanced, items)):
        return _write_slices(x, items, value)
    return _write_positions(x, _replace_masks(items), value)


def _write_with_new_axes(x: Any, items: list[Any], value: Any) -> Any:
    expanded, items = _insert_new_axes(x, [None, *items])
    return paddle.reshape(write_index(paddle.assign(expanded), items, value), get_sizes(x))


def _find_next_position(position: Any) -> Any:
    """Return the stop of the slice that selects `position`. After -1, that is the end of the axis."""
    if not isinstance(position, StaticValue):
        return position + 1 or _MAX_BOUND
    return paddle.where(position == -1, convert_to_index(_MAX_BOUND), position + 1)


def _write_slices(x: Any, items: list[Any], value: Any) -> Any:
    result_items = [item for item in items if item is None or type(item) is slice]
    value = _match_rank(value, len(result_items))
    if none_axes := [axis for axis, item in enumerate(result_items) if item is None]:
        value = paddle.squeeze(value, none_axes)
    items = [item for item in items if item is not None]
    if dropped_axes := [axis for axis, item in enumerate(items) if type(item) is not slice]:
        value = paddle.unsqueeze(value, dropped_axes)
    axes, bounds, conditions = [], [], []
    for axis, item in enumerate(items):
        if type(item) is not slice:
            position = convert_to_index(item) if isinstance(item, StaticValue) else item
            bounds.append((position, _find_next_position(position), 1))
        elif _is_full_slice(item) and (axes or axis + 1 < len(items)):
            continue
        else:
            start, stop, step = _resolve_slice(item, get_size(x, axis))
            bounds.append((start, stop, step))
            conditions.append(start < stop)
        axes.append(axis)
    if any(condition is False for condition in conditions):
        return x

    def write_value(x: Any) -> Any:
        starts, stops, steps = map(_convert_bounds, zip(*bounds))
        return _C_ops.set_value_with_tensor_(x, value, starts, stops, steps, axes, [], [])

    if not (conditions := [condition for condition in conditions if condition is not True]):
        return write_value(x)
    # Paddle rejects an empty selection. The guard is a loop, since an `if` cannot yield an empty `x`.
    is_selected = paddle.all(paddle.stack(conditions)) if conditions[1:] else conditions[0]
    return build_loop(is_selected, [x], lambda x: [paddle.full([], False, "bool"), write_value(x)])[0]


def _write_positions(x: Any, items: list[Any], value: Any) -> Any:
    """Write through one coordinate tensor for each axis. These broadcast to the shape of the selection."""
    array_rank = max((item.ndim for item in items if _is_advanced(item)), default=0)
    result_axis = _find_result_axis([_FULL_SLICE if item is None else item for item in items])
    rank = array_rank + sum(item is None or type(item) is slice for item in items)
    coordinates, slice_count = [], 0
    for item in items:
        axis = len(coordinates)
        if item is None or type(item) is slice:
            trailing_count = rank - 1 - slice_count - (array_rank if slice_count >= result_axis else 0)
            slice_count += 1
            if item is None:
                continue
            positions = list_slice_positions(item, get_size(x, axis))
        else:
            positions, trailing_count = (
                convert_to_index(_normalize_position(item, x, axis)),
                rank - result_axis - array_rank,
            )
        new_axes = list(range(positions.ndim, positions.ndim + trailing_count))
        coordinates.append(_match_rank(paddle.unsqueeze(positions, new_axes) if new_axes else positions, rank))
    return _C_ops.index_put_(x, coordinates, _match_rank(value, rank), False)
