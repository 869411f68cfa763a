"""Conversion between Paddle's tensors and NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import paddle

_EXTENSION_DTYPES = ("bfloat16", "float8")  # `Tensor.numpy` returns their bits as integers
_MIN_SHARED_ELEMENTS = 1 << 12  # a smaller tensor is faster to copy than to share


@cache
def get_dtype_name(dtype: Any) -> str:
    """Return the name of Paddle's `dtype`, such as "float32"."""
    return str(dtype).removeprefix("paddle.")


def has_data(tensor: Any) -> bool:
    """Return whether `tensor` is initialized, or is a dense tensor with no elements."""
    return tensor._is_initialized() or (tensor.is_dense() and 0 in tensor.shape and len(tensor.shape) > 0)


def get_host_array(tensor: Any) -> np.ndarray | None:
    """Return the data of `tensor`, or None if it is sparse or has no memory."""
    if has_data(tensor) and tensor.is_dense() and tensor.size >= _MIN_SHARED_ELEMENTS:
        name = get_dtype_name(tensor.dtype)
        if name.startswith(("float", "int")) and not name.startswith(_EXTENSION_DTYPES) and tensor.place.is_cpu_place():
            return np.from_dlpack(tensor.detach())
    return copy_to_host(tensor)


def copy_to_host(tensor: Any) -> np.ndarray | None:
    """Return a copy of the data of `tensor`, or None if it is sparse or has no memory. This creates no tensor."""
    if not has_data(tensor) or tensor.is_sparse():
        return None
    name = get_dtype_name(tensor.dtype)
    return tensor.numpy().view(getattr(ml_dtypes, name)) if name.startswith(_EXTENSION_DTYPES) else tensor.numpy()


def create_tensor(array: np.ndarray, place: Any = None) -> Any:
    """Return a tensor on `place` with a copy of `array`, whose dtype may come from `ml_dtypes`."""
    if array.dtype.name.startswith("float8"):
        return paddle.to_tensor(array.astype(np.float32), place=place).astype(array.dtype.name)
    is_bfloat16 = array.dtype.name == "bfloat16"
    return paddle.to_tensor(array.view(np.uint16) if is_bfloat16 else array, place=place)


def split_sparse(tensor: Any) -> dict[str, Any]:
    """Return the dense tensors that store the sparse `tensor`, by the name of their accessor."""
    names = ("indices", "values") if tensor.is_sparse_coo() else ("crows", "cols", "values")
    return {name: getattr(tensor, name)() for name in names}


def join_sparse(components: dict[str, Any], shape: list[int], stop_gradient: bool) -> Any:
    """Return the sparse tensor of `shape` whose `components` are those that `split_sparse` gave."""
    create = paddle.sparse.sparse_coo_tensor if "indices" in components else paddle.sparse.sparse_csr_tensor
    return create(**components, shape=shape, stop_gradient=stop_gradient)


def read_dense_gradient(tensor: Any) -> Any:
    """Return `tensor.grad` as a dense tensor. With `Embedding(sparse=True)`, the eager gradient is a set of rows."""
    gradient = tensor.grad
    if gradient is None or not gradient.is_selected_rows():
        return gradient
    return create_tensor(np.asarray(copy_gradient_to_host(gradient, tensor.shape)))


def copy_gradient_to_host(gradient: Any, shape: list[int]) -> np.ndarray | None:
    """Return `gradient`, which may be a set of rows, as a dense array of `shape`; None if it has no data."""
    array = copy_to_host(gradient)
    if array is None or not gradient.is_selected_rows():
        return array
    dense = np.zeros(shape, array.dtype)
    np.add.at(dense, gradient.rows(), array)
    return dense


def create_non_leaf(tensor: Any, compute: Callable[[Any], Any] = paddle.assign) -> Any:
    """Return `compute(tensor)` as a non-leaf tensor that requires a gradient, which can be modified in place."""
    tensor.stop_gradient = False
    with paddle.enable_grad():
        return compute(tensor)
