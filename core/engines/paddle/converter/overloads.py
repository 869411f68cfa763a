"""The parts of Paddle's API that cannot be opaque ops: they give views, read data, take code or take Python lists."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NoReturn

import paddle
from paddle.distributed.fleet.recompute import recompute
from paddle.distributed.fleet.utils import recompute as recompute_alias

from ....ir.ops.rules import normalize_axis
from ....mini.static import nn as control_flow
from ....staging.control import if_else
from ....staging.library_overloads.dispatch import call_library
from ....staging.symbolic import find_nested, is_data_dependent, wrap_tensor
from ....staging.user_code import call
from ....tensor import tensor_arrays
from ....tensor.arguments import convert_to_ints
from ....tensor.methods import FUNCTIONS, IN_PLACE_FUNCTIONS
from ....tensor.promotion import convert_to_dtype
from ....tensor.tensor import Tensor
from ....transform.errors import ConversionError
from .graph_tensor import GraphTensor
from .trace import require_paddle_trace

_VIEW_NAMES = """reshape flatten squeeze unsqueeze transpose t unbind slice strided_slice narrow moveaxis swapaxes
    permute view view_as unflatten""".split()
_RESHAPE_NAMES = ["reshape_", "flatten_", "squeeze_", "unsqueeze_", "transpose_", "t_"]
_LIST_NAMES = ["to_tensor", "stack", "concat", "cat", "add_n", "split", "chunk", "unstack"]

# The built-in API traces these, so that aliases, lists of dynamic length and static sizes stay visible.
BUILTIN_FUNCTIONS: dict[str, Any] = {
    name: (FUNCTIONS | IN_PLACE_FUNCTIONS)[name]
    for name in (*_VIEW_NAMES, *_RESHAPE_NAMES, *_LIST_NAMES, "cast", "clone", "numel", "shape", "assign")
}
_BUILTIN_METHOD_NAMES = frozenset(
    name
    for name in (
        *BUILTIN_FUNCTIONS,
        *"astype detach contiguous copy_ set_value fill_ zero_ numpy dim ndimension".split(),
    )
    if name in vars(Tensor)
)


def _fold_shape(reshape: Callable[..., Any]) -> Callable[..., Any]:
    """Return `reshape` with Python ints for the constant sizes, such as `paddle.shape(x)[1]`, in its arguments."""

    def reshape_with_static_sizes(*args: Any, **kwargs: Any) -> Any:
        trace = require_paddle_trace()

        def fold_argument(argument: Any) -> Any:
            return trace.fold_sizes(trace.read_small_integers(argument, 1))

        folded_kwargs = {key: item if key == "x" else fold_argument(item) for key, item in kwargs.items()}
        return reshape(*args[:1], *map(fold_argument, args[1:]), **folded_kwargs)

    return reshape_with_static_sizes


BUILTIN_FUNCTIONS["reshape"] = _fold_shape(FUNCTIONS["reshape"])
BUILTIN_METHODS = {name: vars(Tensor)[name] for name in _BUILTIN_METHOD_NAMES} | {
    "reshape": _fold_shape(vars(Tensor)["reshape"])
}


def _define_data_reader(method: Callable[..., Any]) -> Callable[..., Any]:
    def read_data(x: Tensor, *args: Any) -> Any:
        is_constant = require_paddle_trace().read_constant(x) is not None
        has_graph_index = any(isinstance(argument, Tensor) for argument in args)
        return method(x, *args) if is_constant and not has_graph_index else call_library(method, (x, *args), {})

    return read_data


def _list_dynamic_axes(x: Tensor, axis: Any) -> list[int]:
    axes = range(x.ndim) if axis is None else convert_to_ints(axis)
    return [index for index in axes if x.ndim and x.tensor_type.shape[normalize_axis(index, x.ndim)] is None]


def squeezes_dynamic_axis(x: Any = None, axis: Any = None, name: Any = None, dim: Any = None, **aliases: Any) -> bool:
    """Return whether the rank after `squeeze` with these arguments depends on the size of a dynamic dimension."""
    axis = dim if axis is None else axis
    is_concrete = isinstance(x, Tensor) and find_nested(axis, is_data_dependent) is None
    return is_concrete and bool(_list_dynamic_axes(x, axis))


def squeeze_statically(x: Any, axis: Any = None, name: Any = None, dim: Any = None) -> Tensor:
    """Implement `squeeze` with a fixed rank. The program raises for sizes that give another rank in eager mode."""
    axis = dim if axis is None else axis

    def raise_rank_error() -> None:
        raise ValueError("the rank after `squeeze` differs from that of the exported program")

    for index in _list_dynamic_axes(x, axis):
        if_else(x.shape[index] == 1 if axis is None else x.shape[index] != 1, raise_rank_error)
    return FUNCTIONS["squeeze"](x, axis)


def _return_tensor(x: Any, *args: Any, **kwargs: Any) -> Any:
    return x


def _ignore_call(*args: Any, **kwargs: Any) -> None:
    return None


METHOD_OVERLOADS: dict[str, Callable[..., Any]] = {
    "item": _define_data_reader(Tensor.item),
    "tolist": _define_data_reader(Tensor.tolist),
    "to": GraphTensor.to,
    "is_contiguous": lambda x: False,  # the caller then copies, which is always valid
    **dict.fromkeys(("cpu", "cuda", "pin_memory", "detach_", "requires_grad_"), _return_tensor),
    **dict.fromkeys(("register_hook", "retain_grads", "clear_grad", "clear_gradient"), _ignore_call),
}


def _increment(x: Any, value: Any = 1.0, name: str | None = None) -> Any:
    x = wrap_tensor(x)
    return x.copy_(x + convert_to_dtype(value, x.tensor_type.dtype))


def _call_recomputed(
    function: Any, *args: Any, use_reentrant: Any = None, preserve_rng_state: Any = None, **kwargs: Any
) -> Any:
    return call(function, *args, **kwargs)


def _reject_gradient(*args: Any, **kwargs: Any) -> NoReturn:
    raise ConversionError(
        "The model computes a gradient, and dy2lab's converter builds only the forward pass.",
        'Export it with `converter="paddle"`, or write the derivative with tensor operations.',
    )


METHOD_OVERLOADS["backward"] = _reject_gradient
FUNCTION_OVERLOADS: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys(
        (paddle.grad, paddle.autograd.backward, paddle.autograd.jacobian, paddle.autograd.hessian), _reject_gradient
    ),
    paddle.is_tensor: lambda x: call(isinstance, x, paddle.Tensor),
    paddle.increment: _increment,
    paddle.tolist: lambda x: wrap_tensor(x).tolist(),
    **dict.fromkeys((recompute, recompute_alias), _call_recomputed),
    **{
        getattr(paddle.static.nn, name): getattr(control_flow, name)
        for name in ("cond", "while_loop", "case", "switch_case")
    },
    **{
        getattr(paddle.tensor, name): getattr(tensor_arrays, name)
        for name in ("create_array", "array_length", "array_read", "array_write")
    },
}


class ForwardContext:
    """The context of `PyLayer.forward` in a program that has no backward pass."""

    save_for_backward = mark_not_inplace = mark_non_differentiable = set_materialize_grads = staticmethod(_ignore_call)


def get_original_function(static_function: Any) -> Any:
    """Return the function or the bound method that `to_static` wrapped as `static_function`."""
    function, owner = static_function.dygraph_function, static_function.class_instance
    return MethodType(function, owner) if owner is not None and type(function) is FunctionType else function


def call_layer(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Trace the hooks and the `forward` of `layer`."""
    for key, hook in tuple(layer._forward_pre_hooks.items()):
        if key in getattr(layer, "_forward_pre_hooks_with_kwargs_flag", ()):
            args, kwargs = call(hook, layer, args, kwargs) or (args, kwargs)
        elif (new_args := call(hook, layer, args)) is not None:
            args = new_args if isinstance(new_args, tuple) else (new_args,)
    result = call(layer.forward, *args, **kwargs)
    for key, hook in tuple(layer._forward_post_hooks.items()):
        hook_kwargs = [kwargs] if key in getattr(layer, "_forward_post_hooks_with_kwargs_flag", ()) else []
        if (new_result := call(hook, layer, args, *hook_kwargs, result)) is not None:
            result = new_result
    return result
