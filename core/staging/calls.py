"""Calls from converted code: converts user functions, and dispatches other callables to library overloads."""

from __future__ import annotations

import enum
import functools
import sys
import typing
from types import CellType, FunctionType, MethodType
from typing import Any

from ..base.python_compat import PARTIAL_PLACEHOLDER
from ..ir.builder import activate_builder, tracing_state
from ..source.function_lookup import NoSourceError
from ..source.user_code import is_convertible_class
from ..tensor import tensor_arrays
from ..tensor.nn.layer import Layer
from ..tensor.tensor import Tensor
from ..transform.origin import is_converted
from ..transform.pipeline import get_converted_code
from . import prelude
from .access import format_string
from .choices import dispatch_cases, split_choice
from .library_overloads.dispatch import call_library
from .logic import convert_to_bool, equal
from .merging.snapshot import get_cell_value
from .symbolic import Choice, find_nested, is_data_dependent
from .trace import Trace, get_current_trace
from .user_code import get_special_method, is_user_function

NOT_TO_STATIC = "_dy2lab_not_to_static"
_MAX_RECURSIVE_CALL_COUNT = 400
_GENERATED_FILE_NAME = "<string>"  # the `co_filename` of methods that `dataclass` and `namedtuple` generate
_EMPTY_CONSTRUCTORS = (object.__new__, dict.__new__, list.__new__)  # these leave the arguments to `__init__`


class RecursionBudgetExceeded(BaseException):
    """Raised if a branching recursion needs more than `_MAX_RECURSIVE_CALL_COUNT` calls at the current depth limit."""


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Return `function(*args, **kwargs)`. During tracing, a user function is converted first."""
    trace = get_current_trace()
    if trace is None:
        return function(*args, **kwargs)
    if tracing_state.frontend.tensor_class:
        return tracing_state.frontend.call_function(function, args, kwargs)
    return dispatch_call(trace, function, args, kwargs)


def dispatch_call(trace: Trace, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Trace a call that the frontend does not translate: convert `function`, or use its overload."""
    function_type = type(function)
    if function_type is Choice:
        return split_choice(function, lambda option: call(option, *args, **kwargs))
    if function_type is functools.partial:
        return _call_partial(function, args, kwargs)
    if function_type is MethodType and type(function.__func__) is functools.partial:
        return call(function.__func__, function.__self__, *args, **kwargs)
    if function_type is MethodType and type(function.__self__) is Choice:
        return split_choice(function.__self__, lambda owner: call(function.__func__, owner, *args, **kwargs))
    if function_type is MethodType and _is_convertible(function.__func__):
        return call_converted(trace, function.__func__, (function.__self__, *args), kwargs)
    if _is_convertible(function):
        return call_converted(trace, function, args, kwargs)
    if method := get_special_method(function, "__call__"):
        return call(method, *args, **kwargs)
    if isinstance(function, Layer) or hasattr(
        function_type, "dygraph_function"
    ):  # they re-enter `call` for their user code
        return function(*args, **kwargs)
    if isinstance(function, type) and (instance := _instantiate_class(function, args, kwargs)) is not NotImplemented:
        return instance
    if args and function_type is FunctionType and "dispatch" in vars(function) and type(args[0]) is not Choice:
        return call(function.dispatch(call(type, args[0])), *args, **kwargs)  # functools.singledispatch
    if function_type.__module__ == "typing" and isinstance(cls := typing.get_origin(function), type):
        return call(cls, *args, **kwargs)  # `Box[Tensor](x)`
    if hasattr(function_type, "cache_info") and is_user_function(function.__wrapped__):
        return _call_cached(function, args, kwargs)
    if wrapper := _convert_wrapped_function(trace, function):
        return wrapper(*args, **kwargs)
    return call_library(function, args, kwargs)


def _call_partial(function: functools.partial[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if len(args) < sum(arg is PARTIAL_PLACEHOLDER for arg in function.args):
        return function(*args, **kwargs)  # raises Python's own TypeError
    remaining_args = iter(args)
    leading_args = [next(remaining_args) if arg is PARTIAL_PLACEHOLDER else arg for arg in function.args]
    return call(function.func, *leading_args, *remaining_args, **(function.keywords | kwargs))


def _is_convertible(function: Any) -> bool:
    if type(function) is not FunctionType:
        return False
    return is_user_function(function) or any(
        function.__globals__ is vars(module) for module in (prelude, tensor_arrays)
    )


def _convert_function(trace: Trace, function: FunctionType) -> FunctionType | None:
    """Return `function` converted, or None if it must run unconverted and so cannot read tensor data."""
    if is_converted(function.__code__) or function.__code__.co_filename == _GENERATED_FILE_NAME:
        return function
    try:
        code = None if vars(function).get(NOT_TO_STATIC) else get_converted_code(function, trace.rewrites_operators)
    except NoSourceError:
        return None
    if code and is_user_function(function):
        trace.converted.setdefault(code, function)
    return code and code.bind(function, sys.modules[__name__.rpartition(".")[0]])


def call_converted(trace: Trace, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Convert `function` and call it. Without source, it runs unconverted."""
    depths, depth = trace.active_call_depths[id(function.__code__)], len(trace.regions)
    if depths and depths[-1] < depth:  # the recursion is data-dependent, so tracing needs a depth limit
        trace.recursive_call_count += 1
        if trace.recursive_call_count > _MAX_RECURSIVE_CALL_COUNT:
            raise RecursionBudgetExceeded
        if depth > trace.max_recursion_depth:
            raise NotImplementedError(
                f"`{function.__name__}` exceeds the recursion depth {len(depths)} under a tensor condition, "
                "which is the limit of its program. Write it as a loop."
            )
    converted = _convert_function(trace, function)
    if converted is None:
        return call_library(function, args, kwargs)
    depths.append(depth)
    return_value_count = len(trace.return_values)
    try:
        return converted(*args, **kwargs)
    finally:
        depths.pop()
        del trace.return_values[return_value_count:]


def _call_cached(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a memoized `function`. Graph values bypass its cache, which outlives the program."""
    if find_nested((args, kwargs), is_data_dependent) is not None:
        return call(function.__wrapped__, *args, **kwargs)
    with activate_builder(None):
        return function(*args, **kwargs)


def _instantiate_class(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if issubclass(cls, enum.Enum) and len(args) == 1 and isinstance(args[0], Tensor):

        def raise_invalid_member() -> None:
            raise ValueError(format_string("{} is not a valid {}", args[0], cls.__name__))

        tests = [lambda member=member: convert_to_bool(equal(args[0], member.value)) for member in cls]
        return dispatch_cases(tests, [*(lambda member=member: member for member in cls), raise_invalid_member])
    if issubclass(cls, BaseException) or hasattr(cls, "_fields"):
        return cls(*args, **kwargs)
    has_default_constructor = type(cls).__call__ is type.__call__ and cls.__new__ in _EMPTY_CONSTRUCTORS
    if not (has_default_constructor and is_convertible_class(cls) and is_user_function(cls.__init__)):
        return NotImplemented
    instance = cls.__new__(cls)  # pyright: ignore[reportCallIssue]
    post_init = get_special_method(instance, "__post_init__") if hasattr(instance, "__dict__") else None
    if post_init:  # a dataclass's `__init__` has no source, so it would call this unconverted
        vars(instance)["__post_init__"] = functools.partial(call, post_init)
    call(cls.__init__, instance, *args, **kwargs)
    if post_init:
        del vars(instance)["__post_init__"]
    return instance


def _convert_wrapped_function(trace: Trace, function: Any) -> Any:
    """Return a copy of the library wrapper `function` that calls its wrapped user function converted, or None."""
    if type(function) is MethodType:
        converted_function = _convert_wrapped_function(trace, function.__func__)
        return converted_function and MethodType(converted_function, function.__self__)
    wrapped = vars(function).get("__wrapped__") if type(function) is FunctionType else None
    if wrapped is None or not is_user_function(wrapped):
        return None
    converted = CellType(_convert_function(trace, wrapped) or wrapped)
    cells = tuple(converted if get_cell_value(cell) is wrapped else cell for cell in function.__closure__ or ())
    clone = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    clone.__kwdefaults__ = function.__kwdefaults__
    return clone
