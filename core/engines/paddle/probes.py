"""The probe: an op that passes a value of a running program to a Python callback."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import paddle
from paddle import _C_ops
from paddle.jit import dy2static

from ...recording.run import Emit
from .predictor import register_custom_ops
from .print_probes import add_print_probe, read_print_probes
from .tensors import get_host_array

# Without this flag, independent ops such as probes run in any order.
PROGRAM_ORDER_FLAGS: dict[str, Any] = {"FLAGS_enable_pir_in_executor_trace_run": True}
callbacks: list[tuple[Callable[..., None], bool]] = []  # by site index; the flag passes the value
_HAS_PYTHON_OPS = hasattr(paddle.static, "register_op")  # since Paddle 3.3


@contextmanager
def enable_probes(emit: Emit) -> Iterator[None]:
    """Return a context in which probes can be added and run. The caller must restore Paddle's flags."""
    with ExitStack() as stack:
        stack.callback(callbacks.clear)
        paddle.set_flags(PROGRAM_ORDER_FLAGS)
        if not _HAS_PYTHON_OPS:
            stack.enter_context(read_print_probes(emit))
        yield


@cache  # a second registration under one name is ignored
def _register_probe_op() -> Callable[[Any, Any], Any]:
    def run_probe(x: Any, site: Any) -> Any:
        callback, passes_value = callbacks[site.item()]
        _invoke_callback(callback, x if passes_value else None)
        return site

    def infer_meta(x: Any, site: Any) -> Any:
        return paddle.static.MetaTensor(shape=[1], dtype=paddle.int64)

    register_custom_ops()
    return paddle.static.register_op(
        run_probe, name="dy2lab_probe", input_names=["x", "site"], output_names=["out"], infer_meta=infer_meta
    )


def _invoke_callback(callback: Callable[..., None], tensor: Any) -> None:
    if tensor is None:
        callback()
    else:
        array = get_host_array(tensor)
        callback(np.zeros(0) if array is None else array)


def add_probe(value: Any, callback: Callable[..., None]) -> None:
    """Add an op that calls `callback` with the data of `value`, or with no argument if `value` is None."""
    if paddle.in_dynamic_mode():  # a layer's hooks run eagerly around its converted `forward`
        return _invoke_callback(callback, value)
    if not _HAS_PYTHON_OPS:
        return add_print_probe(None if value is None else dy2static.Ld(value), callback)
    callbacks.append((callback, value is not None))
    # The site index is a tensor, since Paddle registers a separate op for each distinct Python argument.
    site = _C_ops.full([1], len(callbacks) - 1, paddle.int64, paddle.CPUPlace())
    _register_probe_op()(site if value is None else dy2static.Ld(value), site).stop_gradient = True


def add_gradient_hook(value: Any, callback: Callable[[np.ndarray], None]) -> Any:
    """Return a copy of `value` whose gradient is passed to `callback` in the backward pass."""
    if paddle.in_dynamic_mode():
        copy = paddle.assign(value)
        copy.register_hook(lambda gradient: _invoke_callback(callback, gradient))
        return copy

    def probe_gradient(gradient: Any) -> Any:
        add_probe(gradient, callback)
        return paddle.assign(gradient)

    return paddle.static.nn.static_pylayer(paddle.assign, [dy2static.Ld(value)], probe_gradient)


def list_enclosing_blocks() -> list[Any]:
    """Return the block that receives the next op, and its ancestors. The list is empty in eager mode."""
    if paddle.in_dynamic_mode():
        return []
    blocks = [paddle.pir.get_current_insertion_point().block()]
    while (owner := blocks[-1].parent_op).name() != "builtin.module":
        blocks.append(owner.get_parent_block())
    return blocks


def can_probe(value: Any) -> bool:
    """Return whether `value` is in scope. A list may contain values of a completed branch or of another program."""
    if isinstance(value, paddle.Tensor):
        return value._is_initialized() and value.is_dense()
    if not (blocks := list_enclosing_blocks()):
        return False
    value = dy2static.Ld(value)
    owner = value.get_defining_op()
    if owner is None:
        return any(
            value.is_same(argument) for block in blocks for argument in (*block.args(), *block.kwargs().values())
        )
    return owner.get_parent_block() in blocks
