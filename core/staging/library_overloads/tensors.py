"""Overloads of tensor functions that read tensor data, or take or return a list of data-dependent length."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from ...ir.builder import GraphValueError
from ...ir.ops import lists as list_ops
from ...ir.ops.rules import normalize_axis
from ...tensor.arguments import convert_to_ints, require_tensor
from ...tensor.methods import FUNCTIONS as API
from ...tensor.promotion import convert_to_graph_number
from ...tensor.tensor import Tensor
from .. import lists
from ..access import map_to_list
from ..choices import split_choice
from ..control import if_else
from ..host_arrays import HostArray
from ..iteration import make_range
from ..logic import evaluate_conditional
from ..merging.tree_spec import ContainerSpec, UnionSpec
from ..symbolic import SEQUENCES, Choice, SymbolicItems, is_graph_number
from ..user_code import call


def _overload_tolist(x: Any) -> Any:
    return map_to_list(x, _overload_tolist) if x.ndim else convert_to_graph_number(x)


def _overload_item(x: Any, *index: Any) -> Any:
    return convert_to_graph_number(x if not index else x.flatten()[index[0]] if len(index) == 1 else x[index])


def _overload_numpy(x: Any) -> Any:
    try:
        return Tensor.numpy(x)  # a constant has data during tracing
    except GraphValueError:
        if x.tensor_type.dtype == "bfloat16":
            raise
        return HostArray(x.clone())


def _index_along_axis(x: Any, axis: int, index: Any) -> Tensor:
    return x[(*[slice(None)] * (axis % x.ndim), index)].clone()


def _create_unbind_overload(name: str) -> Callable[..., Any]:
    def unbind(x: Any, *args: Any, **kwargs: Any) -> Any:
        axis = args[0] if args else kwargs.get("axis", kwargs.get("dim", 0))
        if isinstance(x, Tensor) and axis in range(-x.ndim, x.ndim) and x.tensor_type.shape[axis] is None:
            return map_to_list(make_range(x.shape[axis]), lambda index: _index_along_axis(x, axis, index))
        return API[name](x, *args, **kwargs)

    return unbind


def _overload_split(x: Any, num_or_sections: Any, axis: Any = 0, name: str | None = None, dim: Any = None) -> Any:
    count, axis = num_or_sections, axis if dim is None else dim
    if not is_graph_number(count):
        return API["split"](x, count, axis)

    def raise_size_mismatch() -> None:
        raise ValueError("split: `num_or_sections` must be a positive divisor of the size of `axis`.")

    if_else((count < 1) | (x.shape[axis] % count != 0), raise_size_mismatch)
    size = x.shape[axis] // count
    return map_to_list(
        make_range(count), lambda index: _index_along_axis(x, axis, slice(index * size, (index + 1) * size))
    )


def _split_into_sections(x: Any, num_or_sections: Any, axis: int = 0, name: str | None = None) -> Any:
    section_sum, size = call(sum, num_or_sections), x.shape[axis]
    start, inferred_count = 0, call(list(num_or_sections).count, -1)

    def raise_size_mismatch() -> None:
        raise ValueError("split: the sum of `num_or_sections` must equal the size of `axis`.")

    def take_section(section: Any) -> Tensor:
        nonlocal start
        section_start, start = (
            start,
            start + evaluate_conditional(section == -1, lambda: size - section_sum - 1, lambda: section),
        )
        return _index_along_axis(x, axis, slice(section_start, start))

    if_else(
        (inferred_count > 1) | ((inferred_count == 0) & (section_sum != size)) | (section_sum + inferred_count > size),
        raise_size_mismatch,
    )
    return map_to_list(num_or_sections, take_section)


def _overload_squeeze(x: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Any:
    """Implement `squeeze`.

    A dynamic dimension is removed only if its size is 1, so the result is a `Choice` of ranks.
    """
    axis = dim if axis is None else axis
    shape = require_tensor(x).tensor_type.shape
    if None not in shape:
        return API["squeeze"](x, axis)
    candidate_axes = {
        normalize_axis(candidate_axis, len(shape)) for candidate_axis in (() if axis is None else convert_to_ints(axis))
    } or range(len(shape))

    def squeeze_axes(removed_axes: tuple[int, ...], remaining_axes: list[int]) -> Any:
        if not remaining_axes:
            return API["squeeze"](x, removed_axes) if removed_axes else x.detach()
        candidate_axis, *rest = remaining_axes
        return evaluate_conditional(
            x.shape[candidate_axis] == 1,
            lambda: squeeze_axes((*removed_axes, candidate_axis), rest),
            lambda: squeeze_axes(removed_axes, rest),
        )

    return squeeze_axes((), sorted(candidate_axes))


def _require_tensor_items(items: Any) -> Any:
    """Return `items`, raising `TypeError` as eager mode does on each path where an item is not a tensor."""

    def check_tensor(item: Any) -> Tensor:
        if not isinstance(item, Tensor) or item.weak:
            raise TypeError("Each item of the list must be a Tensor.")
        return item

    if not any(
        type(item) is Choice or (type(item) is SymbolicItems and type(item.item) is UnionSpec) for item in items
    ):
        return items
    return map_to_list(
        items, lambda item: split_choice(item, check_tensor) if type(item) is Choice else check_tensor(item)
    )


def _overload_to_tensor(data: Any, dtype: Any) -> Tensor:
    if any(
        isinstance(item, SEQUENCES) or (type(item) is SymbolicItems and type(item.item) is ContainerSpec)
        for item in data
    ):
        return call(API["stack"], map_to_list(data, lambda row: call(API["to_tensor"], row, dtype)))
    return lists.convert_to_tensor(data, dtype)


TENSOR_OVERLOADS: dict[Any, Callable[..., Any]] = {
    Tensor.item: _overload_item,
    Tensor.numpy: _overload_numpy,
    Tensor.tolist: _overload_tolist,
    API["unbind"]: _create_unbind_overload("unbind"),
    API["unstack"]: _create_unbind_overload("unstack"),
    API["split"]: _overload_split,
    API["chunk"]: lambda x, chunks, *args, **kwargs: _overload_split(x, chunks, *args, **kwargs),
    API["squeeze"]: _overload_squeeze,
}

SYMBOLIC_ITEMS_OVERLOADS: dict[Any, Callable[..., Any]] = {
    API["stack"]: lambda x, axis=0, name=None, dim=0: lists.join_tensors(
        list_ops.list_stack, _require_tensor_items(x), axis or dim
    ),
    API["concat"]: lambda x, axis=0, name=None, dim=0: lists.join_tensors(
        list_ops.list_concat, _require_tensor_items(x), axis or dim
    ),
    API["split"]: _split_into_sections,
    API["add_n"]: lambda inputs, name=None: call(functools.reduce, operator.add, inputs),
    API["to_tensor"]: lambda data, dtype=None, place=None, stop_gradient=True: _overload_to_tensor(data, dtype),
}
