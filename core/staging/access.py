"""Runtime operators for indexing, attribute access, unpacking and string formatting."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..base.python_compat import INTERPOLATION_TYPES, TEMPLATE_TYPES
from ..tensor.arguments import create_constant
from ..tensor.tensor import Tensor
from ..transform.errors import ConversionError
from . import lists, prelude
from .choices import (
    compare_symbolic_string,
    dispatch_cases,
    get_possible_values,
    is_choice,
    map_options,
    resolve_choices,
    split_choice,
)
from .control import for_loop, if_else
from .host_arrays import HostArray, unwrap_index
from .iteration import has_dynamic_length, make_range
from .logic import convert_to_bool, equal, get_length
from .regions import raise_if_handled
from .symbolic import (
    SEQUENCES,
    UNDEFINED,
    Choice,
    SymbolicSequence,
    SymbolicString,
    find_nested,
    get_key_order,
    has_symbolic_items,
    is_data_dependent,
    is_graph_number,
    is_graph_tensor,
    is_layer,
    may_be_undefined,
    wrap_tensor,
)
from .trace import get_current_trace
from .user_code import call, get_class_member, get_special_method, is_user_function


class _Indexer:
    __slots__ = ("_container",)

    def __init__(self, container: Any) -> None:
        self._container = container

    def __getitem__(self, index: Any) -> Any:
        return wrap_tensor(get_item(self._container, wrap_tensor(index)))

    def __setitem__(self, index: Any, value: Any) -> None:
        set_item(self._container, wrap_tensor(index), value)

    def __delitem__(self, index: Any) -> None:
        _access_item("__delitem__", lists.delete_item, self._container, index)


def wrap_container(container: Any) -> Any:
    """Return a proxy for `container` that accepts graph values as indices, or `container` outside tracing."""
    return container if get_current_trace() is None else _Indexer(wrap_tensor(container))


def get_item(container: Any, index: Any) -> Any:
    """Return `container[index]`, where either operand may be symbolic."""
    if type(container) is np.ndarray and find_nested(unwrap_index(index), is_graph_tensor) is not None:
        return HostArray(create_constant(container))[index]
    if type(container) is SymbolicSequence or (
        type(container) is range and find_nested(index, is_graph_tensor) is not None
    ):
        return get_item(convert_to_list(container), index)
    if (
        (is_layer(container) or isinstance(container, str))
        and not hasattr(container, "keys")
        and find_nested(index, is_graph_tensor) is not None
    ):
        if not (get_special_method(container, "__getitem__") or (isinstance(container, str) and type(index) is slice)):
            return get_item(convert_to_list(container), index)
    return _access_item("__getitem__", lists.get_item, container, index)


def set_item(container: Any, index: Any, value: Any) -> None:
    """Perform `container[index] = value`, where any operand may be symbolic."""
    if type(container) is np.ndarray and (trace := get_current_trace()) and trace.regions:
        trace.regions[-1].reject_array_write(container)
    is_splice = type(index) is slice and isinstance(container, list)
    _access_item("__setitem__", lists.set_item, container, index, convert_to_list(value) if is_splice else value)


def _access_item(name: str, list_function: Callable[..., Any], container: Any, index: Any, *value: Any) -> Any:
    def retry_access(container: Any, index: Any) -> Any:
        return (
            get_item(container, index)
            if name == "__getitem__"
            else _access_item(name, list_function, container, index, *value)
        )

    if type(container) is Choice:
        return split_choice(container, lambda option: retry_access(option, index))
    if method := get_special_method(container, name):
        return call(method, index, *value)
    if isinstance(container, Tensor):
        index, value = unwrap_index(index), unwrap_index(value)
        parts = index if type(index) is tuple else (index,)
        if (trace := get_current_trace()) and trace.try_attempts and parts and container.ndim:
            _check_first_index(parts[0], container.shape[0])
        if any(map(has_symbolic_items, parts)):
            index = tuple(lists.convert_to_tensor(part) if has_symbolic_items(part) else part for part in parts)
        return call(getattr(container, name), index, *value)
    if find_nested(index, is_choice) is not None:
        return resolve_choices(index, lambda option: retry_access(container, option))
    if isinstance(container, SEQUENCES):
        if has_symbolic_items(container):
            return list_function(container, index, *value)
        if _is_enumerable(index):
            return resolve_choices(index, lambda option: retry_access(container, option), get_possible_values)
        if find_nested(index, is_graph_tensor) is not None:
            return list_function(container, index, *value)
    elif (type(index) is SymbolicString or find_nested(index, is_graph_number) is not None) and hasattr(
        container, "keys"
    ):
        return _dispatch_on_key(
            container, index, lambda key: retry_access(container, key), is_store=name == "__setitem__"
        )
    elif (
        name != "__setitem__" and isinstance(container, dict) and may_be_undefined(entry := dict.get(container, index))
    ):
        return map_options(entry, lambda option: retry_access(_resolve_entry(container, index, option), index))
    elif (
        isinstance(container, dict)
        and may_be_undefined(entry := dict.get(container, index))
        and (index != [*container][-1] or get_key_order(container) is not None)
    ):
        # On a path that lacks the key, the assignment appends it after the later keys.
        return map_options(entry, lambda option: retry_access(_resolve_entry(container, index, option), index))
    if name == "__delitem__":
        return _delete_entry(container, index)
    return getattr(operator, name)(container, index, *value)


def _check_first_index(index: Any, size: Any) -> None:
    is_graph_index = isinstance(index, Tensor) and not index.ndim and "int" in index.tensor_type.dtype
    if is_graph_index or (type(index) is int and is_data_dependent(size)):
        raise_if_handled(IndexError("tensor index out of range"), lambda: lists.is_out_of_range(index, size))


def _is_enumerable(index: Any) -> bool:
    """Return whether `index` has few possible values, so that one branch for each keeps the list's length concrete."""
    numbers = (index.start, index.stop, index.step) if type(index) is slice else (index,)
    graph_numbers = [number for number in numbers if isinstance(number, Tensor)]
    return bool(graph_numbers) and all(map(get_possible_values, graph_numbers))


def _delete_entry(container: Any, key: Any) -> None:
    del container[key]
    if trace := get_current_trace():
        trace.key_orders.remove_key(container, key)


def _resolve_entry(mapping: dict[Any, Any], key: Any, option: Any) -> dict[Any, Any]:
    if option is UNDEFINED:
        _delete_entry(mapping, key)
    else:
        mapping[key] = option
    return mapping


def _dispatch_on_key(
    mapping: Mapping[Any, Any], requested_key: Any, action: Callable[[Any], Any], is_store: bool
) -> Any:
    """Return `action(key)` for the key of `mapping` that equals the data-dependent `requested_key`."""
    if get_possible_values(requested_key):
        return map_options(requested_key, action)

    def raise_missing() -> Any:
        if is_store or isinstance(mapping, defaultdict):
            raise NotImplementedError("a converted function cannot add a key that comes from a tensor to a dict")
        raise KeyError(requested_key)

    keys = list(mapping.keys())
    if not keys and (is_store or isinstance(mapping, defaultdict)):
        raise ConversionError(
            "A dict is given a new key that depends on a tensor.", "Use a list or a tensor, and index it."
        )
    tests = [lambda key=key: convert_to_bool(equal(requested_key, key)) for key in keys]
    return dispatch_cases(tests, [*(lambda key=key: action(key) for key in keys), raise_missing])


def _dispatch_on_attribute_name(owner: Any, name: SymbolicString) -> Any:
    def raise_missing() -> None:
        raise AttributeError(name)

    matches = {
        attribute_name: test
        for attribute_name in dir(owner)
        if (test := compare_symbolic_string(name, attribute_name)) is not False
    }
    tests = [lambda test=test: test for test in matches.values()]
    return dispatch_cases(
        tests, [*(functools.partial(get_attribute, owner, attribute_name) for attribute_name in matches), raise_missing]
    )


def get_attribute(owner: Any, name: Any) -> Any:
    """Return `getattr(owner, name)`, converting user properties and recording the read in the trace."""
    trace, owner = get_current_trace(), wrap_tensor(owner)
    if type(name) is SymbolicString:
        return _dispatch_on_attribute_name(owner, name)
    if is_graph_number(owner) and name in prelude.NUMBER_METHODS:
        return functools.partial(prelude.NUMBER_METHODS[name], owner)
    if trace is None or isinstance(owner, Tensor):
        return getattr(owner, name)
    if type(owner) is Choice:
        return split_choice(owner, lambda option: get_attribute(option, name))
    member = get_class_member(type(owner), name)
    if type(member) is property and is_user_function(member.fget):
        return call(member.fget, owner)
    if type(member) is functools.cached_property:
        cached = vars(owner).get(name, UNDEFINED)

        def compute_if_undefined(option: Any) -> Any:
            return call(member.func, owner) if option is UNDEFINED else option

        vars(owner)[name] = (
            map_options(cached, compute_if_undefined) if may_be_undefined(cached) else compute_if_undefined(cached)
        )
    if member is None and name not in getattr(owner, "__dict__", ()):
        trace.attributes_read.add((name, id(UNDEFINED)))  # the caller may catch the error
    value = getattr(owner, name)
    trace.attributes_read.add((name, id(value)))
    return wrap_tensor(value)


def convert_to_list(iterable: Any) -> list[Any]:
    """Return the items of `iterable`, with `SymbolicItems` for each range of data-dependent length."""
    is_concrete = isinstance(iterable, SEQUENCES) or get_current_trace() is None
    return list(iterable) if is_concrete else map_to_list(iterable, lambda item: item)


def map_to_list(iterable: Any, function: Callable[[Any], Any]) -> list[Any]:
    """Return `[function(item) for item in iterable]`, tracing a loop if the length is data-dependent."""
    items: list[Any] = []
    for_loop(iterable, lambda item: items.append(function(item)))
    return items


def unpack_values(value: Any, count: int, star: int | None = None) -> Any:
    """Return `value` in a form that Python can unpack into `count` targets; the one at index `star` is starred."""
    if type(value) is Choice:
        return split_choice(value, lambda option: unpack_values(option, count, star))
    if get_current_trace() is None or (
        isinstance(value, SEQUENCES) and not has_symbolic_items(value) and star is None and len(value) == count
    ):
        return value
    items = value if isinstance(value, Tensor) and has_dynamic_length(value) else convert_to_list(value)
    size = get_length(items)

    def raise_length_mismatch() -> None:
        expected_count = count if star is None else f"at least {count - 1}"
        raise ValueError(format_string("cannot unpack {} values: expected {}", size, expected_count))

    if_else(size != count if star is None else size < count - 1, raise_length_mismatch)
    if star is None:
        return [get_item(items, index) for index in range(count)]
    trailing_count = count - star - 1
    middle = convert_to_list(get_item(items, slice(star, -trailing_count or None)))
    return [
        *(get_item(items, index) for index in range(star)),
        *middle,
        *(get_item(items, i) for i in range(-trailing_count, 0)),
    ]


def multiply_sequence(left: Any, right: Any) -> Any:
    """Return `left * right`, where one operand may be a sequence and the other a graph number."""
    items, count = (left, right) if isinstance(left, SEQUENCES) else (right, left)
    if not (is_graph_number(count) and isinstance(items, SEQUENCES)):
        return left * right
    repeated: list[Any] = []
    for_loop(make_range(count), lambda _: repeated.extend(items))
    return type(items)(repeated)


def render_string(render: Callable[..., str], *args: Any) -> Any:
    """Return `render(*args)` as a string, a `Choice` of strings or, as a last resort, a `SymbolicString`."""

    def is_enumerable(value: Any) -> bool:
        return is_choice(value) or bool(get_possible_values(value))

    if get_current_trace() is None or find_nested(args, is_data_dependent) is None:
        return render(*args)
    if find_nested(args, lambda value: is_data_dependent(value) and not is_enumerable(value)) is not None:
        return SymbolicString(render, *args)
    return resolve_choices(args, lambda concrete_args: render_string(render, *concrete_args), is_enumerable)


def format_string(template: str, *values: Any) -> Any:
    """Return `template.format(*values)`, where `values` may contain graph values."""
    return render_string(str.format, template, *values)


def format_percent(template: Any, values: Any) -> Any:
    """Return `template % values`, where `values` may contain graph values."""
    return render_string(operator.mod, template, values)


def build_template(*parts: Any) -> Any:
    """Return the `Template` of a t-string whose strings and interpolations are `parts`."""
    for index, part in enumerate(parts):
        if type(part) is Choice:
            return split_choice(part, lambda option, i=index: build_template(*parts[:i], option, *parts[i + 1 :]))
    return TEMPLATE_TYPES[0](*parts)


def build_interpolation(value: Any, expression: str, conversion: str | None, format_spec: Any) -> Any:
    """Return one `Interpolation` of a t-string. `value` may be symbolic; `format_spec` must be a string."""
    if type(format_spec) is Choice:
        return split_choice(format_spec, lambda option: build_interpolation(value, expression, conversion, option))
    if type(format_spec) is SymbolicString:
        format_spec.raise_conversion_error()
    return INTERPOLATION_TYPES[0](value, expression, conversion, format_spec)
