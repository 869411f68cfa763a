"""Dispatches a call of an unconverted function to its overload, or makes its arguments concrete."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import warnings
from collections import OrderedDict, defaultdict, deque
from types import BuiltinMethodType, GeneratorType, MethodType
from typing import Any

import numpy as np

from ...base.python_compat import DICT_TYPES, get_available_members, get_signature
from ...ir.builder import GraphValueError
from ...tensor.methods import FUNCTIONS as API
from ...tensor.tensor import Tensor
from ...transform.errors import ConversionError
from ..access import convert_to_list
from ..choices import (
    dispatch_cases,
    get_possible_values,
    has_conditional_keys,
    is_choice,
    list_options,
    resolve_choices,
    resolve_key_orders,
    split_choice,
)
from ..effects import call_output_function
from ..host_arrays import HostArray
from ..iteration import reject_overconsumed_iterators
from ..merging.tree_spec import INDEX_TYPE
from ..symbolic import (
    Choice,
    Symbolic,
    SymbolicItems,
    SymbolicSequence,
    find_nested,
    has_symbolic_items,
    is_graph_number,
)
from ..trace import require_trace
from ..user_code import call
from . import functions, methods, tensors
from .arrays import ARRAY_FUNCTIONS, call_array_function
from .numbers import ARRAY_CREATION_OVERLOADS, NUMBER_OVERLOADS, NUMPY_NUMBER_OVERLOADS

Args = tuple[Any, ...]
Keywords = dict[str, Any]

_LAZY_BUILTINS = frozenset((enumerate, filter, map, reversed, zip))
_LOG_METHODS = ("debug", "info", "warning", "error", "critical", "log")
_STORING_FUNCTIONS = frozenset(
    (
        *DICT_TYPES,
        OrderedDict,
        defaultdict,
        slice,
        functools.partial,
        dataclasses.replace,
        *get_available_members(copy, "copy", "replace"),
    )
)


def call_library(function: Any, args: Args, kwargs: Keywords) -> Any:
    """Return `function(*args, **kwargs)` for an unconverted `function`, using its overload if it has one."""
    if function is id:
        return id(*args)
    if require_trace().overconsumed_iterators:
        reject_overconsumed_iterators(*args)
    if _is_output_function(function):
        return call_output_function(function, args, kwargs)
    if type(function) in (BuiltinMethodType, MethodType):
        if isinstance(function.__self__, Tensor) and type(function) is MethodType:
            function, args = function.__func__, (function.__self__, *args)
        elif overload := methods.find_method_overload(function, args):
            return _call_splitting_choices(overload, args, kwargs, 0 if function.__name__.startswith("append") else 1)
    key = function if type(function).__hash__ else None
    if _is_key_iterator(key):
        args = tuple(convert_to_list(arg) if any(map(has_conditional_keys, list_options(arg))) else arg for arg in args)
    if key in _LAZY_BUILTINS and Choice in map(type, args[key in (filter, map) :]):
        return _call_lazy_builtin(function, args, kwargs)
    if key in functions.FUNCTION_OVERLOADS:
        return _call_splitting_choices(
            functions.FUNCTION_OVERLOADS[key], args, kwargs, 2 if key in (setattr, getattr) else len(args)
        )
    args = tuple(map(_expose_symbolic_items, args))
    if key in _STORING_FUNCTIONS and not (args and has_symbolic_items(args[0])):
        return resolve_key_orders(
            args[:1], lambda *first: _call_splitting_choices(function, (*first, *args[1:]), kwargs, 1)
        )
    if key in NUMBER_OVERLOADS and any(isinstance(arg, Tensor) for arg in args):
        return _call_splitting_choices(NUMBER_OVERLOADS[key], args, kwargs, len(args))
    if key in NUMPY_NUMBER_OVERLOADS and not kwargs and _are_numpy_operands(key, args):
        return NUMPY_NUMBER_OVERLOADS[key](*args)
    if key in ARRAY_CREATION_OVERLOADS and find_nested(args, is_graph_number) is not None:
        return ARRAY_CREATION_OVERLOADS[key](*args, **kwargs)
    if key in ARRAY_FUNCTIONS and find_nested((args, kwargs), _lacks_data) is not None:
        return resolve_choices((args, kwargs), lambda concrete: call_array_function(ARRAY_FUNCTIONS[key], *concrete))
    if find_nested((args, kwargs), _is_symbolic) is not None:
        return _call_with_symbolic(function, args, kwargs)
    try:
        return (tensors.TENSOR_OVERLOADS.get(key) or function)(*args, **kwargs)
    except (GraphValueError, TypeError) as error:
        if find_nested((args, kwargs), is_graph_number) is None and _find_graph_axis(function, args, kwargs) is None:
            raise
        return _call_with_concrete_numbers(function, args, kwargs, error)


def _is_key_iterator(function: Any) -> bool:
    """Return whether `function` iterates lazily over a dict argument, so that its result could not be merged."""
    is_itertool = getattr(function, "__module__", None) == "itertools" and function is not itertools.repeat
    return is_itertool or function in (iter, reversed, zip)


def _is_output_function(function: Any) -> bool:
    if function is print or function is warnings.warn:
        return True
    return getattr(function, "__name__", "") in _LOG_METHODS and getattr(function, "__module__", "") == "logging"


def _are_numpy_operands(function: Any, args: Args) -> bool:
    if len(args) == 1:
        return is_graph_number(args[0]) or (function in (np.prod, np.sum, np.mean) and _are_numbers(args[0]))
    accepts_several_operands = function in (np.power, np.round, np.maximum, np.minimum, np.clip)
    return accepts_several_operands and _are_numbers([arg for arg in args if arg is not None])


def _are_numbers(value: Any) -> bool:
    """Return whether `value` is a flat sequence of numbers that includes a graph number."""
    if not isinstance(value, (list, tuple)):
        return False
    non_python_items = [item for item in value if not isinstance(item, (int, float))]
    numbers = (
        is_graph_number(item) or (type(item) is SymbolicItems and getattr(item.item, "weak", False))
        for item in non_python_items
    )
    return bool(non_python_items) and all(numbers)


def _lacks_data(value: Any) -> bool:
    if not isinstance(value, Tensor):
        return _is_symbolic(value)
    try:
        value._require_data("NumPy")
    except GraphValueError:
        return True
    return False


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, Symbolic)


def _expose_symbolic_items(arg: Any) -> Any:
    if type(arg) is SymbolicSequence or functions.is_generator_expression(arg):
        return convert_to_list(arg)
    return functions.iterate_concrete_items(arg) if type(arg) is GeneratorType else arg


def _call_splitting_choices(function: Any, args: Args, kwargs: Keywords, split_count: int) -> Any:
    for index, arg in enumerate(args[:split_count]):
        if type(arg) is Choice:
            before, after = args[:index], args[index + 1 :]
            return split_choice(
                arg,
                lambda option, leading=before, trailing=after: _call_splitting_choices(
                    function, (*leading, option, *trailing), kwargs, split_count
                ),
            )
    return function(*args, **kwargs)


def _call_lazy_builtin(function: Any, args: Args, kwargs: Keywords) -> Any:
    """Exhaust the iterator of each option in its own branch, because iterators cannot be merged."""
    items = _call_splitting_choices(
        lambda *concrete: convert_to_list(call(function, *concrete, **kwargs)), args, {}, len(args)
    )
    return functions.create_iterator(convert_to_list(items))


def _call_with_symbolic(function: Any, args: Args, kwargs: Keywords) -> Any:
    is_nested = (
        function is API["to_tensor"] and find_nested(args[:1], lambda item: type(item) is SymbolicItems) is not None
    )
    if function in tensors.SYMBOLIC_ITEMS_OVERLOADS and (
        is_nested or any(map(has_symbolic_items, (*args, *kwargs.values())))
    ):
        return tensors.SYMBOLIC_ITEMS_OVERLOADS[function](*args, **kwargs)
    if find_nested((args, kwargs), is_choice) is not None:
        return resolve_choices((args, kwargs), lambda concrete: call(function, *concrete[0], **concrete[1]))
    if function in (int, float, API["to_tensor"], API["assign"]) and args and type(args[0]) is HostArray:
        return call(function, args[0].tensor, *args[1:], **kwargs)
    if function is deque and len(args) == 1 and not kwargs:
        return deque(args[0])
    argument = find_nested((args, kwargs), _is_symbolic)
    raise ConversionError(
        f"`{_get_function_name(function)}` is not converted, and requires {argument.what}.", argument.fix
    )


def _call_with_concrete_numbers(function: Any, args: Args, kwargs: Keywords, error: Exception) -> Any:
    """Call `function`, which requires Python numbers, in one branch for each possible value of its graph numbers."""
    if find_nested((args, kwargs), get_possible_values) is not None:
        return resolve_choices(
            (args, kwargs), lambda concrete: call(function, *concrete[0], **concrete[1]), get_possible_values
        )
    if (axis := _find_graph_axis(function, args, kwargs)) is not None:
        return _call_for_each_axis(function, args, kwargs, axis)
    if isinstance(error, TypeError) and "Tensor" not in str(error):
        raise error
    raise ConversionError(
        f"`{_get_function_name(function)}` needs a Python number, not one from a tensor or a dynamic dimension.",
        "Use a tensor operation that takes it, or make the number a constant.",
    ) from error


def _find_graph_axis(function: Any, args: Args, kwargs: Keywords) -> Tensor | None:
    try:
        axis = get_signature(function).bind(*args, **kwargs).arguments.get("axis")
    except (TypeError, ValueError):
        return None
    is_graph_index = isinstance(axis, Tensor) and axis.tensor_type == INDEX_TYPE
    return axis if is_graph_index and args and isinstance(args[0], Tensor) else None


def _call_for_each_axis(function: Any, args: Args, kwargs: Keywords, axis: Tensor) -> Any:
    def call_with_axis(concrete_axis: int) -> Any:
        concrete_kwargs = {name: concrete_axis if value is axis else value for name, value in kwargs.items()}
        return call(function, *(concrete_axis if value is axis else value for value in args), **concrete_kwargs)

    def raise_axis_error() -> None:
        raise ValueError(f"{_get_function_name(function)}: `axis` must be in [{-rank}, {rank - 1}].")

    rank = args[0].ndim + (function is API["unsqueeze"])
    tests = [
        lambda concrete_axis=concrete_axis: (axis == concrete_axis) | (axis == concrete_axis - rank)
        for concrete_axis in range(rank)
    ]
    return dispatch_cases(
        tests, [*(functools.partial(call_with_axis, concrete_axis) for concrete_axis in range(rank)), raise_axis_error]
    )


def _get_function_name(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)
