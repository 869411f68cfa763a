"""Runtime operators for truth tests, `and`, `or`, `not`, comparisons and conditional expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..base.python_compat import DICT_TYPES
from ..tensor.arguments import convert_to_scalar
from ..tensor.tensor import Tensor, wrap_graph_value
from ..transform.errors import ConversionError
from . import lists, prelude
from .choices import compare_symbolic_string, has_conditional_keys, map_options, resolve_conditional_keys, split_choice
from .host_arrays import HostArray
from .regions import trace_branches
from .symbolic import (
    SEQUENCES,
    UNDEFINED,
    Choice,
    SymbolicSequence,
    SymbolicString,
    find_nested,
    has_symbolic_items,
    is_data_dependent,
    is_graph_number,
    is_graph_tensor,
    wrap_tensor,
)
from .trace import get_current_trace, require_trace
from .user_code import call, get_special_method

Operand = Callable[[], Any]


def convert_to_bool(value: Any) -> Any:
    """Return the truth value of `value`: a Python bool if it is concrete, and otherwise a graph number."""
    if value is True or value is False:
        return value
    if is_graph_tensor(value := wrap_tensor(value)):
        if not {1, None}.issuperset(shape := value.tensor_type.shape):
            raise ValueError(f"A truth test needs a tensor of one element, and this one has the shape {list(shape)}.")
        flag = convert_to_scalar(value)
        if flag.tensor_type.dtype != "bool":  # a negative tensor is false, and a negative Python number is true
            flag = flag.cast("bool") if value.weak or "complex" in flag.tensor_type.dtype else flag > 0
        return wrap_graph_value(require_trace().get_graph_value(flag), weak=True)
    if type(value) is Choice:
        return split_choice(value, convert_to_bool)
    if type(value) is HostArray:
        return convert_to_bool(value.tensor.astype("bool"))
    if has_symbolic_items(value) or (type(value) is SymbolicSequence and not value.is_iterator):
        return get_length(value) > 0
    if has_conditional_keys(value):
        return resolve_conditional_keys(value, bool)
    if method := get_special_method(value, "__bool__") or get_special_method(value, "__len__"):
        return convert_to_bool(call(method))
    return bool(value)


def get_length(value: Any) -> Any:
    """Return `len(value)`, as a graph number if it is data-dependent."""
    if type(value) is Choice:
        return split_choice(value, get_length)
    if isinstance(value, (Tensor, HostArray)) and value.ndim:
        return value.shape[0]
    if has_symbolic_items(value):
        return lists.get_length(value)
    if type(value) is SymbolicSequence and not value.is_iterator:
        return value.get_length()
    if has_conditional_keys(value):
        return resolve_conditional_keys(value, len)
    method = get_special_method(value, "__len__")
    return call(method) if method else len(value)


def evaluate_conditional(test: Any, then_branch: Operand, else_branch: Operand) -> Any:
    """Return `then_branch() if test else else_branch()`, tracing both branches if `test` is a graph value."""
    condition = convert_to_bool(test)
    if isinstance(condition, Tensor):
        return trace_branches(condition, then_branch, else_branch)
    return then_branch() if condition else else_branch()


def logical_not(value: Any) -> Any:
    """Return `not value`."""
    condition = convert_to_bool(value)
    return condition ^ True if isinstance(condition, Tensor) else not condition


def logical_and(first: Any, *rest: Operand) -> Any:
    """Return `first and ...`. Each of `rest` is a callable that evaluates one operand."""
    if type(first) is Choice and rest:
        return split_choice(first, lambda option: logical_and(option, *rest))
    return evaluate_conditional(first, lambda: logical_and(rest[0](), *rest[1:]), lambda: first) if rest else first


def logical_or(first: Any, *rest: Operand) -> Any:
    """Return `first or ...`. Each of `rest` is a callable that evaluates one operand."""
    if type(first) is Choice and rest:
        return split_choice(first, lambda option: logical_or(option, *rest))
    return evaluate_conditional(first, lambda: first, lambda: logical_or(rest[0](), *rest[1:])) if rest else first


def evaluate_and(first: Any, *rest: Operand) -> Any:
    """Return the truth value of `logical_and(first, *rest)`."""
    return (
        evaluate_conditional(first, lambda: evaluate_and(rest[0](), *rest[1:]), lambda: False)
        if rest
        else convert_to_bool(first)
    )


def evaluate_or(first: Any, *rest: Operand) -> Any:
    """Return the truth value of `logical_or(first, *rest)`."""
    return (
        evaluate_conditional(first, lambda: True, lambda: evaluate_or(rest[0](), *rest[1:]))
        if rest
        else convert_to_bool(first)
    )


def is_(left: Any, right: Any) -> Any:
    """Return `left is right`. Raises `ConversionError` if the identity of two tensors is data-dependent."""
    left, right = wrap_tensor(left), wrap_tensor(right)
    for first, second in ((left, right), (right, left)):
        if type(first) is Choice:
            return split_choice(first, lambda option, other=second: is_(option, other))
        if is_graph_number(first) and type(second) is bool and first.tensor_type.dtype == "bool":
            return first == second
    if left is not right and is_graph_tensor(left) and is_graph_tensor(right) and not (left.weak or right.weak):
        if (is_identical := require_trace().compare_input_identity(left, right)) is not None:
            return is_identical
        if not require_trace().block_outputs.isdisjoint((left.graph_value, right.graph_value)):
            raise ConversionError(
                "`is` compares two tensors, and one of them is the output of a tensor branch or loop.",
                "Record in a flag which tensor was selected.",
            )
    return left is right


def is_not(left: Any, right: Any) -> Any:
    """Return `left is not right`."""
    return logical_not(is_(left, right))


def equal(left: Any, right: Any) -> Any:
    """Return `left == right`, converting a user `__eq__` and comparing containers item by item."""
    left, right = wrap_tensor(left), wrap_tensor(right)
    for text, other in ((left, right), (right, left)):
        if type(text) is SymbolicString and not is_data_dependent(other):
            return compare_symbolic_string(text, other)
    if _compares_graph_items(left, right):
        return call(
            prelude.are_dicts_equal if isinstance(left, DICT_TYPES) else prelude.are_sequences_equal, left, right
        )
    method = get_special_method(left, "__eq__")
    result = call(method, right) if method else NotImplemented
    return left == right if result is NotImplemented else result


def not_equal(left: Any, right: Any) -> Any:
    """Return `left != right`, converting a user `__ne__` or `__eq__`."""
    left, right = wrap_tensor(left), wrap_tensor(right)
    if method := get_special_method(left, "__ne__"):
        result = call(method, right)
        return left != right if result is NotImplemented else result
    is_symbolic = _is_symbolic_string(left) or _is_symbolic_string(right) or _compares_graph_items(left, right)
    return logical_not(equal(left, right)) if is_symbolic or get_special_method(left, "__eq__") else left != right


def _compares_graph_items(left: Any, right: Any) -> bool:
    """Return whether Python's container comparison would test the truth of a graph value."""
    has_same_container_type = any(
        isinstance(left, container_type) and isinstance(right, container_type)
        for container_type in (*SEQUENCES, DICT_TYPES)
    )
    return (
        has_same_container_type
        and get_current_trace() is not None
        and find_nested((left, right), is_data_dependent) is not None
    )


def is_in(item: Any, container: Any) -> Any:
    """Return `item in container`."""
    if get_current_trace() is None:
        return item in container
    item, container = wrap_tensor(item), wrap_tensor(container)
    if type(container) is Choice:
        return split_choice(container, lambda option: is_in(item, option))
    if type(item) is Choice:
        return split_choice(item, lambda option: is_in(option, container))
    if method := get_special_method(container, "__contains__"):
        return convert_to_bool(call(method, item))
    if isinstance(container, Tensor):
        return convert_to_bool((container == item).any())
    is_hashed = isinstance(container, (Mapping, set, frozenset))
    if _is_symbolic_string(item) and not isinstance(container, str):
        return call(prelude.contains_item, container, item)
    if find_nested(item, is_graph_number if is_hashed else is_data_dependent) is not None:
        if type(container) is range and "int" in item.tensor_type.dtype:
            return _is_in_range(item, container)
        return call(prelude.contains_item, container, item)
    if isinstance(container, dict) and type(entry := dict.get(container, item)) is Choice:
        return map_options(entry, lambda option: option is not UNDEFINED)
    if not is_hashed and (find_nested(container, is_data_dependent) is not None or not hasattr(container, "__len__")):
        return call(prelude.contains_item, container, item)
    return item in container


def _is_symbolic_string(value: Any) -> bool:
    return type(value) is SymbolicString


def _is_in_range(item: Any, numbers: range) -> Any:
    if not numbers:
        return False
    low, high = sorted((numbers[0], numbers[-1]))
    return convert_to_bool((item >= low) & (item <= high) & ((item - low) % abs(numbers.step) == 0))


def not_in(item: Any, container: Any) -> Any:
    """Return `item not in container`."""
    return logical_not(is_in(item, container))


_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": equal, "!=": not_equal}
_COMPARISONS |= {"is": is_, "is not": is_not, "in": is_in, "not in": not_in}


def compare_chain(left: Any, symbol: str, operand: Operand, *rest: Any) -> Any:
    """Return a chained comparison such as `a < b < c`, which evaluates `b` once and `c` only if `a < b`."""
    right = operand()
    result = _COMPARISONS[symbol](wrap_tensor(left), wrap_tensor(right))
    return logical_and(result, lambda: compare_chain(right, *rest)) if rest else result
