"""The `Frontend` of Paddle: decides for each call whether it is converted, opaque, built-in or executed eagerly."""

from __future__ import annotations

import enum
import functools
import inspect
import pickle
import sys
from collections.abc import Callable, Collection
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any

import paddle
from paddle import _C_ops
from paddle.base.data_feeder import convert_dtype
from paddle.jit.dy2static.program_translator import StaticFunction

from ....ir.builder import GraphValueError, activate_builder
from ....ir.frontend import Frontend
from ....source.user_code import get_installed_package, is_convertible_file, is_dy2lab_file
from ....staging.calls import call, call_converted, dispatch_call
from ....staging.control import if_else
from ....staging.library_overloads.dispatch import call_library
from ....staging.merging.snapshot import Slot
from ....staging.symbolic import Choice, find_nested, is_data_dependent, is_graph_number
from ....staging.user_code import get_special_method, is_user_function
from ....tensor.tensor import Tensor
from ....transform.errors import ConversionError
from ....transform.nodes import RUNTIME_NAME
from ..tensors import has_data
from . import overloads
from .dynamic_attributes import trace_dynamic_form
from .graph_tensor import GraphTensor, create_tensor_class, get_eager_example, wrap_eager_tensor
from .side_effects import HostValues
from .static_graph import map_nested
from .trace import Args, Keywords, StaticCallError, require_paddle_trace

_Layer = paddle.nn.Layer
_DATA_READERS = (int, float, complex)


@functools.lru_cache(maxsize=4096)
def _is_framework_file(file: str) -> bool:
    return get_installed_package(file) == "paddle" and not is_convertible_file(file)


def _is_paddle_function(function: Any) -> bool:
    if type(function) is FunctionType:
        return _is_framework_file(function.__code__.co_filename)
    return type(function) is BuiltinFunctionType and (function.__module__ or "").partition(".")[0] == "paddle"


def _is_eager_tensor(value: Any) -> bool:
    return isinstance(value, paddle.Tensor)


def _is_code(value: Any) -> bool:
    return isinstance(value, _Layer | FunctionType | MethodType | functools.partial)


@functools.cache
def _create_method_caller(name: str) -> Callable[..., Any]:
    def call_method(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(x, name)(*args, **kwargs)

    call_method.__name__ = name
    return call_method


@functools.cache
def _create_copying_caller(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that applies the in-place `function` to a copy of its first argument, and returns the copy."""

    def call_on_copy(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = function(copy := paddle.assign(x), *args, **kwargs)
        return copy if result is None else result

    call_on_copy.__name__ = function.__name__
    return call_on_copy


class Fallback(enum.Enum):
    """An assumption that simplifies the trace. It is made only if the trace fails without it."""

    STATIC_SQUEEZE = enum.auto()  # the rank after `squeeze` does not depend on the size of a dynamic dimension
    PEELED_LOOPS = enum.auto()  # a loop's first iteration has a Python index, and no dynamic dimension is 0
    STATIC_MODE = enum.auto()  # `paddle.in_dynamic_mode()` is false, which selects the model's code for exports


class PaddleFrontend(Frontend):
    """Translates Paddle's objects for one trace, with the given `fallbacks`."""

    layer_types = container_types = (_Layer,)

    def __init__(self, fallbacks: Collection[Fallback]) -> None:
        self.tensor_class = self._tensor_class = create_tensor_class(self._call_method)
        self.default_dtype = paddle.get_default_dtype()
        self.host_values = HostValues()
        self.applicable_fallbacks: set[Fallback] = set()  # those that would have changed the trace
        self._fallbacks = fallbacks
        self._wrappers: dict[int, GraphTensor] = {}  # by the id of the eager tensor, which each references

    @staticmethod
    def is_library_file(file: str) -> bool:
        return is_dy2lab_file(file) or _is_framework_file(file)

    def wrap_tensor(self, value: Any) -> Any:
        if not _is_eager_tensor(value) or not (value.is_dense() and has_data(value)):
            return value
        if id(value) not in self._wrappers:
            self._wrappers[id(value)] = wrap_eager_tensor(self._tensor_class, value)
        return self._wrappers[id(value)]

    def get_eager_example(self, value: Any) -> Any:
        return get_eager_example(value) if isinstance(value, GraphTensor) else value

    def get_dtype_name(self, dtype: Any) -> str | None:
        return convert_dtype(dtype) if type(dtype) in (paddle.dtype, paddle.base.core.VarDesc.VarType) else None

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        value = _unwrap_tensor(value)
        if isinstance(owner, _Layer) and is_data_dependent(value):
            Slot(owner, name, is_attribute=True).set(value)
        else:
            setattr(owner, name, value)

    def peel_iteration(self, has_item: Any, run_loop: Callable[[], None]) -> bool:
        if not self._uses_fallback(Fallback.PEELED_LOOPS):
            return False

        def raise_empty_dimension() -> None:
            raise ValueError("the exported program requires that no dynamic dimension is 0")

        is_assumed = require_paddle_trace().constants.evaluate_for_unit_sizes(has_item.graph_value)
        if_else(has_item, run_loop, raise_empty_dimension if is_assumed else lambda: None)
        return True

    def call_function(self, function: Any, args: Args, kwargs: Keywords) -> Any:
        function_type = type(function)
        if function_type is Choice:
            return dispatch_call(require_paddle_trace(), function, args, kwargs)
        if function_type is MethodType and _is_paddle_function(function.__func__):
            return self._call_paddle_method(function.__func__, function.__self__, args, kwargs)
        if _is_paddle_function(function):
            return self._call_paddle_function(function, args, kwargs)
        if isinstance(function, _Layer) and not get_special_method(function, "__call__"):
            return overloads.call_layer(function, args, kwargs)
        if isinstance(function, StaticFunction):
            return call(overloads.get_original_function(function), *args, **kwargs)
        owner = function.__self__ if function_type in (BuiltinFunctionType, MethodType) else None
        if function_type is BuiltinFunctionType and _is_eager_tensor(owner):
            return self._call_method(function.__name__, (owner, *args), kwargs)
        if function_type is MethodDescriptorType and function.__objclass__ is paddle.Tensor:
            return self._call_method(function.__name__, args, kwargs)
        if isinstance(owner, type) and issubclass(owner, paddle.autograd.PyLayer) and function.__name__ == "apply":
            return call(owner.forward, overloads.ForwardContext(), *args, **kwargs)
        if _is_framework_class(function if isinstance(function, type) else function_type):
            return self._call_paddle_object(function, args, kwargs)
        return self._call_other_function(function, owner, args, kwargs)

    def _call_other_function(self, function: Any, owner: Any, args: Args, kwargs: Keywords) -> Any:
        trace = require_paddle_trace()
        if (kind := self.host_values.classify_call(function, owner, args)) is not None:
            return self.host_values.trace_call(trace, kind, function, args, kwargs)
        if not is_user_function(getattr(function, "__func__", function) if owner is not None else function):
            args = tuple(map(self.wrap_tensor, args))
        is_reader = isinstance(function, type) and function in _DATA_READERS
        if is_reader and len(args) == 1 and isinstance(args[0], Tensor) and trace.read_constant(args[0]) is not None:
            return function(args[0])
        if isinstance(owner, GraphTensor) and function.__name__ in vars(self._tensor_class):
            return function(*args, **kwargs)
        return dispatch_call(trace, function, args, kwargs)

    def _call_paddle_object(self, function: Any, args: Args, kwargs: Keywords) -> Any:
        """Call a class of Paddle's, or an instance of one."""
        if function is paddle.Tensor:
            return call(paddle.to_tensor, *args, **kwargs)
        if function is paddle.Size and args:
            return call(list, *args)
        if not isinstance(function, type):
            return call(function.__call__, *args, **kwargs) if callable(function) else function(*args, **kwargs)
        has_tensors = find_nested((args, kwargs), lambda item: _is_eager_tensor(item) or is_data_dependent(item))
        if has_tensors is None or issubclass(function, _Layer | tuple) or type(function.__init__) is not FunctionType:
            return self._call_eagerly(function, args, kwargs)
        if function not in self.container_types:
            self.container_types += (function,)
        instance = object.__new__(function)
        self._convert_function(function.__init__, (instance, *args), kwargs)
        return instance

    def _call_eagerly(self, function: Any, args: Args, kwargs: Keywords) -> Any:
        """Execute `function` now, and record a side effect if it draws random numbers, as a new parameter does."""
        args, kwargs = tuple(map(_unwrap_tensor, args)), {key: _unwrap_tensor(item) for key, item in kwargs.items()}
        may_draw = isinstance(function, type) or function.__name__ in ("__init__", "create_parameter")
        state = may_draw and pickle.dumps(paddle.get_rng_state())
        result = function(*args, **kwargs)
        if may_draw and state != pickle.dumps(paddle.get_rng_state()):
            self.host_values.record_random_parameters()
        return result

    def _call_paddle_method(self, function: Any, owner: Any, args: Args, kwargs: Keywords) -> Any:
        if _is_eager_tensor(owner):
            name = function.__name__.lstrip("_")
            if getattr(paddle.Tensor, name, None) is function:
                return self._call_method(name, (owner, *args), kwargs)
        elif not isinstance(owner, _Layer) and function.__name__ not in ("__enter__", "__exit__"):
            return self._convert_function(function, (owner, *args), kwargs)
        return self._call_paddle_function(function, (owner, *args), kwargs)

    def _convert_function(self, function: Any, args: Args, kwargs: Keywords) -> Any:
        return call_converted(require_paddle_trace(), function, args, kwargs)

    def _call_layer_method(self, function: Any, args: Args, kwargs: Keywords) -> Any:
        if function is _Layer.__call__:
            return overloads.call_layer(args[0], args[1:], kwargs)
        if function is _Layer.__setattr__:
            return self.set_attribute(*args)
        if function is _Layer.register_buffer:
            layer, name, tensor = inspect.signature(function).bind(*args, **kwargs).args[:3]
            if is_data_dependent(_unwrap_tensor(tensor)):
                return layer._buffers.__setitem__(name, tensor)
        if function.__module__ == _Layer.__module__ or function.__name__ == "__init__":
            return self._call_eagerly(function, args, kwargs)
        return self._convert_function(function, args, kwargs)

    def _call_paddle_function(self, function: Any, args: Args, kwargs: Keywords) -> Any:
        if type(function) is FunctionType:
            if RUNTIME_NAME in function.__code__.co_freevars:  # a nested function of converted code
                return function(*args, **kwargs)
            if function is paddle.in_dynamic_mode:
                return self._read_mode()
            if overload := overloads.FUNCTION_OVERLOADS.get(function):
                return call(overload, *args, **kwargs)
            if args and isinstance(args[0], _Layer):
                return self._call_layer_method(function, args, kwargs)
            if _runs_user_code(function, args, kwargs):
                return self._convert_function(function, args, kwargs)
        if find_nested((args, kwargs), lambda item: _is_eager_tensor(item) or is_data_dependent(item)) is None:
            return self._call_without_tensors(function, args, kwargs)
        name = function.__name__.lstrip("_")
        if getattr(paddle, name, None) is function and (builtin := overloads.BUILTIN_FUNCTIONS.get(name)):
            return self._call_builtin(builtin, function, args, kwargs)
        if name.endswith("_") and args:
            pure_function = getattr(sys.modules.get(function.__module__), name[:-1], None)
            return self._write_in_place(pure_function, args, kwargs, function)
        if function.__module__.endswith(".legacy") and hasattr(_C_ops, name):  # these have no static form
            function = getattr(_C_ops, name) if all(map(is_data_dependent, args)) else function
        return self._call_opaque(function, args, kwargs)

    def _read_mode(self) -> bool:
        frame: Any = sys._getframe()
        while is_dy2lab_file(frame.f_code.co_filename):
            frame = frame.f_back
        if _is_framework_file(frame.f_code.co_filename):
            return True
        return not self._uses_fallback(Fallback.STATIC_MODE)

    def _uses_fallback(self, fallback: Fallback) -> bool:
        self.applicable_fallbacks.add(fallback)
        return fallback in self._fallbacks

    def _call_without_tensors(self, function: Any, args: Args, kwargs: Keywords) -> Any:
        """Call `function` eagerly. If it creates tensors, as `paddle.zeros` does, the program creates them instead."""
        if function is paddle.to_tensor:
            return self._call_builtin(overloads.BUILTIN_FUNCTIONS["to_tensor"], function, args, kwargs)
        if function is paddle.create_parameter:
            return self._call_eagerly(function, args, kwargs)
        with activate_builder(None):
            result = function(*args, **kwargs)
        if find_nested(result, _is_eager_tensor) is None:
            return result
        return self._call_opaque(function, args, kwargs)

    def _call_method(self, name: str, args: Args, kwargs: Keywords) -> Any:
        """Trace the method `name` of `paddle.Tensor`."""
        tensor = self.wrap_tensor(args[0])
        if not isinstance(tensor, GraphTensor):  # it has no data
            return getattr(tensor, name)(*args[1:], **kwargs)
        args = (tensor, *args[1:])
        if overload := overloads.METHOD_OVERLOADS.get(name):
            return overload(*args, **kwargs)
        caller = _create_method_caller(name)
        if builtin := overloads.BUILTIN_METHODS.get(name):
            return self._call_builtin(builtin, caller, args, kwargs)
        if name.endswith("_"):
            has_pure_form = hasattr(paddle.pir.Value, name[:-1])
            pure_function = _create_method_caller(name[:-1]) if has_pure_form else None
            return self._write_in_place(pure_function, args, kwargs, getattr(paddle.Tensor, name))
        if name.startswith("is_") and not hasattr(paddle, name):
            return getattr(get_eager_example(tensor), name)(*args[1:], **kwargs)
        member = getattr(paddle.Tensor, name)
        return self._call_opaque(member if getattr(paddle, name, None) is member else caller, args, kwargs, member)

    def _write_in_place(self, pure_function: Any, args: Args, kwargs: Keywords, function: Any = None) -> Any:
        """Trace the in-place `function` as a write of the result of `pure_function`, which may be None."""
        if pure_function is None and type(function) is FunctionType:
            return self._convert_function(function, args, kwargs)
        target, pure_function = self.wrap_tensor(args[0]), pure_function or _create_copying_caller(function)
        return target.copy_(self._call_opaque(pure_function, (target, *args[1:]), kwargs))

    def _call_builtin(self, builtin: Any, function: Any, args: Args, kwargs: Keywords) -> Any:
        """Trace `builtin`. If it rejects arguments that Paddle's `function` accepts, that becomes an opaque op."""
        if find_nested((args, kwargs), _is_eager_tensor) is not None:
            args, kwargs = map_nested(self.wrap_tensor, (args, kwargs))
        if builtin is overloads.BUILTIN_FUNCTIONS["squeeze"] and overloads.squeezes_dynamic_axis(*args, **kwargs):
            builtin = overloads.squeeze_statically if self._uses_fallback(Fallback.STATIC_SQUEEZE) else builtin
        try:
            return call_library(builtin, args, kwargs)
        except (TypeError, ValueError, GraphValueError) as error:
            try:
                return require_paddle_trace().add_opaque_call(f"paddle.{function.__name__}", function, args, kwargs)
            except StaticCallError:
                raise error from None

    def _call_opaque(self, function: Any, args: Args, kwargs: Keywords, source: Any = None) -> Any:
        """Trace `function` as an opaque op. If Paddle's static API rejects it, convert `source` or `function`."""
        if kwargs.get("inplace") is True:
            return self._write_in_place(function, args, kwargs | {"inplace": False})
        if isinstance(output := self.wrap_tensor(kwargs.get("out")), Tensor):
            return output.copy_(self._call_opaque(function, args, kwargs | {"out": None}, source))  # pyright: ignore[reportAttributeAccessIssue]
        eager_function = source or function

        has_source = type(eager_function) is FunctionType and _is_paddle_function(eager_function)

        def add_call(*args: Any, **kwargs: Any) -> Any:
            if (result := trace_dynamic_form(function, args, kwargs)) is not NotImplemented:
                return result
            convert_source = (
                functools.partial(self._convert_function, eager_function, args, kwargs) if has_source else None
            )
            try:
                return require_paddle_trace().add_opaque_call(
                    f"paddle.{add_call.__name__}", function, args, kwargs, convert_source
                )
            except StaticCallError as error:
                if has_source:
                    return self._convert_eager_form(eager_function, args, kwargs, error)
                if error.eager_error:
                    raise error.eager_error from None
                if find_nested((args, kwargs), is_graph_number) is not None:  # the caller tries their possible values
                    raise GraphValueError(error.what, error.fix) from None
                raise

        add_call.__name__ = function.__name__.lstrip("_")
        return call_library(add_call, args, kwargs)

    def _convert_eager_form(self, function: Any, args: Args, kwargs: Keywords, static_error: StaticCallError) -> Any:
        """Convert the source of Paddle's `function`. Its eager path may use only calls that have a static form."""
        try:
            return self._convert_function(function, args, kwargs)
        except (ConversionError, GraphValueError):
            if find_nested((args, kwargs), is_graph_number) is not None:
                raise GraphValueError(static_error.what, static_error.fix) from None
            raise static_error from None


def _unwrap_tensor(value: Any) -> Any:
    return value.eager_tensor if isinstance(value, GraphTensor) and value.eager_tensor is not None else value


@functools.lru_cache(maxsize=1024)
def _is_framework_class(cls: type) -> bool:
    module_name = str(getattr(cls, "__module__", ""))
    return module_name.partition(".")[0] == "paddle" and not module_name.startswith("paddle.vision.models")


def _runs_user_code(function: FunctionType, args: Args, kwargs: Keywords) -> bool:
    """Return whether Paddle's `function` decorates or receives other code."""
    is_decorator = not _is_paddle_function(wrapped := inspect.unwrap(function)) and type(wrapped) is FunctionType
    return is_decorator or any(map(_is_code, (*args, *kwargs.values())))
