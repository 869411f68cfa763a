"""Lists of dynamic length as dense tensors. Paddle's tensor arrays are mutable, and reject items of several shapes."""

# Paddle types a dtype name as a literal, and the IR as `str`.
# pyright: reportArgumentType=false

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import paddle

from .....ir.types import TensorType
from ..static_graph import UnsupportedOpError, build_loop, convert_to_index, declare_shape, get_sizes
from .indexing import list_slice_positions, read_basic_index


class DenseList(NamedTuple):
    """The elements of all items as one vector, and the row `[element count, *shape]` for each item."""

    elements: Any
    shapes: Any


def create_list(item_type: TensorType | None) -> DenseList:
    """Return an empty list of `item_type`."""
    if item_type is None:
        raise UnsupportedOpError(
            "A list whose length depends on a tensor contains other such lists, which files cannot represent.",
            "Join each inner list with `paddle.stack` or `paddle.concat` before it is appended.",
        )
    return DenseList(paddle.zeros([0], item_type.dtype), paddle.zeros([0, len(item_type.shape) + 1], "int64"))


def declare_list(items: DenseList) -> DenseList:
    """Declare that the length of `items` is dynamic, and return it."""
    return DenseList(declare_shape(items.elements, [None]), declare_shape(items.shapes, [None, items.shapes.shape[1]]))


def _wrap_item(item: Any) -> DenseList:
    row = paddle.stack([paddle.numel(item), *map(convert_to_index, get_sizes(item))])
    return DenseList(paddle.flatten(item), paddle.unsqueeze(row, 0))


def _join_lists(*lists: DenseList) -> DenseList:
    return DenseList(*(paddle.concat(list(parts)) for parts in zip(*lists)))


def _get_length(items: DenseList) -> Any:
    return paddle.shape(items.shapes)[0]


def _get_range(items: DenseList, start: Any, stop: Any) -> DenseList:
    offsets = paddle.cumsum(paddle.concat([paddle.zeros([1], "int64"), items.shapes[:, 0]]), 0)
    first, last = (paddle.gather(offsets, convert_to_index(index)) for index in (start, stop))
    return DenseList(
        read_basic_index(items.elements, [slice(first, last)]), read_basic_index(items.shapes, [slice(start, stop)])
    )


def _normalize_index(items: DenseList, index: Any) -> Any:
    index = convert_to_index(index)
    return paddle.where(index < 0, index + _get_length(items), index)


def _read_sizes(items: DenseList, item_type: TensorType) -> list[Any]:
    """Return the sizes of the first item. The read fails for an empty list, as the eager call does."""
    row = paddle.gather(items.shapes, convert_to_index(0))
    return [row[axis + 1] if size is None else size for axis, size in enumerate(item_type.shape)]


def _get_item(item_type: TensorType, items: DenseList, index: Any) -> Any:
    index = _normalize_index(items, index)
    selected = _get_range(items, index, index + 1)
    return paddle.reshape(selected.elements, _read_sizes(selected, item_type))


def _accumulate(count: Any, initial: list[Any], step: Callable[..., Any]) -> list[Any]:
    """Return the variables after `step(index, *variables)` has replaced them for each index below `count`."""

    def run_iteration(index: Any, *variables: Any) -> list[Any]:
        results = [
            declare_shape(result, variable.shape) for result, variable in zip(step(index, *variables), variables)
        ]
        return [index + 1 < count, index + 1, *results]

    return build_loop(count > 0, [convert_to_index(0), *initial], run_iteration)[1:]


def _slice_list(item_type: TensorType, items: DenseList, start: Any, stop: Any, step: Any) -> DenseList:
    positions = list_slice_positions(slice(start, stop, step), _get_length(items))

    def append_item(index: Any, *parts: Any) -> DenseList:
        position = paddle.gather(positions, index)
        return _join_lists(DenseList(*parts), _get_range(items, position, position + 1))

    return DenseList(*_accumulate(paddle.numel(positions), list(declare_list(create_list(item_type))), append_item))


def _replace_item(item_type: TensorType, items: DenseList, index: Any, *new_items: Any) -> DenseList:
    index = _normalize_index(items, index)
    head, tail = _get_range(items, 0, index), _get_range(items, index + 1, _get_length(items))
    return _join_lists(head, *map(_wrap_item, new_items), tail)


def _stack_items(item_type: TensorType, items: DenseList, axis: int) -> Any:
    stacked = paddle.reshape(items.elements, [_get_length(items), *_read_sizes(items, item_type)])
    return paddle.moveaxis(stacked, 0, axis) if axis % stacked.ndim else stacked


def _concat_items(item_type: TensorType, items: DenseList, axis: int) -> Any:
    axis %= len(item_type.shape)
    sizes = _read_sizes(items, item_type)
    sizes[axis] = paddle.sum(items.shapes[:, axis + 1])
    if all(size == 1 for size in item_type.shape[:axis]):
        return paddle.reshape(items.elements, sizes)
    if item_type.shape[axis] is not None:
        return paddle.reshape(_stack_items(item_type, items, axis), sizes)
    first_item = declare_shape(_get_item(item_type, items, 0), item_type.shape)

    def append_item(index: Any, joined: Any) -> list[Any]:
        return [paddle.concat([joined, _get_item(item_type, items, index + 1)], axis)]

    return _accumulate(_get_length(items) - 1, [first_item], append_item)[0]


# Each takes the item type of its first operand, and then the arguments of the op.
LIST_LOWERINGS: dict[str, Callable[..., Any]] = {
    "list_append": lambda item_type, items, item: _join_lists(items, _wrap_item(item)),
    "list_join": lambda item_type, items, more: _join_lists(items, more),
    "list_length": lambda item_type, items: _get_length(items),
    "list_get": _get_item,
    "list_slice": _slice_list,
    "list_remove": _replace_item,
    "list_replace": _replace_item,
    "list_stack": _stack_items,
    "list_concat": _concat_items,
}
