"""Overloads of built-in and standard library functions for graph values."""

from __future__ import annotations

import bisect
import functools
import heapq
import itertools
import math
import operator
import statistics
import sys
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

from ...base.python_compat import DICT_TYPES, get_available_members
from ...ir.builder import tracing_state
from ...tensor.promotion import convert_to_graph_number
from ...tensor.tensor import Tensor
from .. import access, lists, prelude
from ..choices import has_conditional_keys, map_options
from ..control import if_else
from ..iteration import Cycle, convert_to_symbolic_sequence, has_dynamic_length, make_range, reject_outer_iterator
from ..logic import convert_to_bool, equal, get_length, is_, is_in, is_not, logical_not, not_equal
from ..merging.snapshot import is_attribute_container
from ..operators import apply_operator
from ..symbolic import (
    NO_VALUE,
    OPERATORS,
    SEQUENCES,
    UNDEFINED,
    SymbolicItems,
    SymbolicSequence,
    SymbolicString,
    find_nested,
    has_symbolic_items,
    is_data_dependent,
    is_graph_number,
    may_be_undefined,
)
from ..user_code import call

_PYTHON_TYPES = {"bool": bool, "int64": int, "float64": float, "complex128": complex}
_BUILTIN_ITERABLES = (*SEQUENCES, range, str, set, frozenset, *DICT_TYPES)


def _are_concrete(values: Any) -> bool:
    """Return whether Python can add and compare `values`. A user object may hold tensors or need conversion."""
    return find_nested(values, lambda value: is_data_dependent(value) or is_attribute_container(type(value))) is None


def _create_prelude_overload(native: Any, replacement: Any, *leading_args: Any) -> Callable[..., Any]:
    """Return an overload that calls the faster `native` for concrete built-in arguments, else `replacement`."""

    def overload(*args: Any, **kwargs: Any) -> Any:
        has_builtin_types = all(isinstance(arg, (*_BUILTIN_ITERABLES, int, float)) for arg in (*args, *kwargs.values()))
        if has_builtin_types and _are_concrete((args, kwargs)):
            return native(*args, **kwargs)
        return call(replacement, *leading_args, *args, **kwargs)

    return overload


def _overload_sorted(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    rows = access.map_to_list(iterable, lambda item: (item if key is None else call(key, item), item))
    if has_symbolic_items(rows) or not _are_concrete([reverse, *(sort_key for sort_key, _ in rows)]):
        return call(prelude.sort_rows, rows, reverse)
    return [item for _, item in sorted(rows, key=operator.itemgetter(0), reverse=reverse)]


def _create_dynamic_length_overload(native: Any, replacement: Any) -> Callable[..., Any]:
    """Return an overload that calls `replacement` only for dynamic lengths, because it exhausts its iterators."""

    def overload(*args: Any, **kwargs: Any) -> Any:
        if any(has_dynamic_length(arg) or is_graph_number(arg) for arg in args):
            return call(replacement, *args, **kwargs)
        return native(*(iterate_concrete_items(arg) if type(arg) is GeneratorType else arg for arg in args), **kwargs)

    return overload


def create_iterator(iterable: Any, *sentinel: Any) -> Any:
    """Implement `iter` for an `iterable` whose length may be data-dependent."""
    if not has_dynamic_length(iterable):
        return iter(iterable, *sentinel)
    items = convert_to_symbolic_sequence(iterable)
    return items if items.is_iterator else SymbolicSequence(items.get_length, items.get_item)


def _overload_repeat(item: Any, times: Any = None) -> Any:
    if isinstance(times, Tensor):
        return SymbolicSequence(make_range(times).get_length, lambda index: item)
    return itertools.repeat(item) if times is None else itertools.repeat(item, times)


def _overload_cycle(iterable: Any) -> Any:
    items = access.convert_to_list(iterable)
    if has_symbolic_items(items):
        count = get_length(items)
        return SymbolicSequence(lambda: (count > 0) * sys.maxsize, lambda index: lists.get_item(items, index % count))
    return Cycle(items) if items else iter(())


def _create_example_value(value: Any) -> Any:
    """Return a concrete value of the type that `value` has in eager mode."""
    if is_graph_number(value):
        return _PYTHON_TYPES[value.tensor_type.dtype]()
    return "" if type(value) is SymbolicString else tracing_state.frontend.get_eager_example(value)


def _materialize_iterable(iterable: Any) -> Any:
    """Return a generator or a dict with conditional keys as a list, so `SymbolicItems` is not taken for one item."""
    return (
        access.convert_to_list(iterable)
        if type(iterable) is GeneratorType or has_conditional_keys(iterable)
        else iterable
    )


def iterate_concrete_items(iterable: Any) -> Iterator[Any]:
    """Yield the items of `iterable`, and raise `ConversionError` at `SymbolicItems`."""
    for item in iterable:
        yield item.raise_conversion_error() if type(item) is SymbolicItems else item


def _overload_zip(*iterables: Any, strict: bool = False) -> Any:
    if has_symbolic_items(iterables):
        return call(prelude.transpose_rows, iterables)
    if not any(map(has_dynamic_length, iterables)):
        return zip(
            *(
                iterate_concrete_items(iterable) if type(iterable) is GeneratorType else iterable
                for iterable in iterables
            ),
            strict=strict,
        )
    if len(set(map(id, iterables))) < len(iterables) and any(
        type(iterable) is SymbolicSequence for iterable in iterables
    ):
        next(
            iterable for iterable in iterables if type(iterable) is SymbolicSequence
        ).raise_conversion_error()  # the arguments would consume each other's items
    sequences = [convert_to_symbolic_sequence(_materialize_iterable(iterable)) for iterable in iterables]
    sizes = [sequence.get_length() for sequence in sequences]

    def raise_length_mismatch() -> None:
        raise ValueError("zip() got iterables of different lengths")

    for other_size in sizes[1:] if strict else ():
        if_else(other_size != sizes[0], raise_length_mismatch)
    min_length = call(min, sizes)
    return SymbolicSequence(
        lambda: min_length, lambda index: tuple([sequence.get_item(index) for sequence in sequences])
    )


def _overload_map(function: Any, /, *iterables: Any, strict: bool = False) -> Any:
    return call(prelude.map_rows, function, _overload_zip(*map(_materialize_iterable, iterables), strict=strict))


def _overload_reduce(function: Any, iterable: Any, /, initial: Any = NO_VALUE) -> Any:
    return call(prelude.reduce_items, function, iterable, initial is not NO_VALUE, initial)


def _overload_enumerate(iterable: Any, start: Any = 0) -> Any:
    start = convert_to_graph_number(start) if isinstance(start, Tensor) else start
    if has_dynamic_length(iterable) or type(iterable) is itertools.count:
        items = convert_to_symbolic_sequence(iterable)
        return SymbolicSequence(items.get_length, lambda index: (index + start, items.get_item(index)))
    is_concrete = (
        type(iterable) not in (GeneratorType, list)
        and not is_data_dependent(start)
        and not has_conditional_keys(iterable)
    )
    return enumerate(iterable, start) if is_concrete else call(prelude.enumerate_items, iterable, start)


def _overload_reversed(sequence: Any) -> Any:
    if not (has_dynamic_length(sequence) or isinstance(sequence, Tensor)):
        return reversed(sequence)
    items = convert_to_symbolic_sequence(list(sequence) if has_symbolic_items(sequence) else sequence)
    size = items.get_length()
    if isinstance(size, int):
        return (items.get_item(index) for index in reversed(range(size)))
    return SymbolicSequence(lambda: size, lambda index: items.get_item(size - 1 - index))


def is_generator_expression(value: Any) -> bool:
    """Return whether `value` is a converted generator expression, which is safe to exhaust."""
    return type(value) is GeneratorType and value.__name__.startswith("_generator_")


def _overload_next(iterator: Any, *default: Any) -> Any:
    if type(iterator) is SymbolicSequence:
        return call(prelude.get_first_item, iterator, *default)
    if type(iterator) is not itertools.count:  # a counter is frozen at conversion, like any other side effect
        reject_outer_iterator(iterator)
    item = next(iterator, UNDEFINED)
    if type(item) is SymbolicItems and is_generator_expression(iterator):
        return call(prelude.get_first_item, [item, *iterator], *default)
    if item is UNDEFINED:
        return next(iterator, *default)
    return item.raise_conversion_error() if type(item) is SymbolicItems else item


def _overload_hasattr(owner: Any, name: str) -> Any:
    value = _find_attribute(_create_example_value(owner), name)
    return (
        map_options(value, lambda option: option is not UNDEFINED)
        if may_be_undefined(value)
        else value is not UNDEFINED
    )


def _find_attribute(owner: Any, name: Any) -> Any:
    try:
        return access.get_attribute(owner, name.raise_conversion_error() if type(name) is SymbolicString else name)
    except AttributeError:
        return UNDEFINED


def _overload_getattr(owner: Any, name: Any, *default: Any) -> Any:
    if not default:
        return access.get_attribute(owner, name)

    def apply_default(value: Any) -> Any:
        return default[0] if value is UNDEFINED else value

    value = _find_attribute(owner, name)
    return map_options(value, apply_default) if may_be_undefined(value) else apply_default(value)


def _create_collection_overload(cls: type) -> Callable[..., Any]:
    return lambda iterable=(): cls(access.convert_to_list(iterable))


# These do not inspect the contents of their arguments, so only a top-level `Choice` is split.
FUNCTION_OVERLOADS: dict[Any, Callable[..., Any]] = {
    **{function: functools.partial(apply_operator, name) for name, function in OPERATORS.items()},
    operator.eq: equal,
    operator.ne: not_equal,
    abs: functools.partial(apply_operator, "abs"),
    setattr: lambda owner, name, value: tracing_state.frontend.set_attribute(owner, name, value),
    len: get_length,
    bool: lambda value=False: convert_to_bool(value),
    operator.not_: logical_not,
    operator.is_: is_,
    operator.is_not: is_not,
    **dict.fromkeys(get_available_members(operator, "is_none"), lambda value: is_(value, None)),
    **dict.fromkeys(get_available_members(operator, "is_not_none"), lambda value: is_not(value, None)),
    operator.truth: convert_to_bool,
    operator.contains: lambda container, item: is_in(item, container),
    operator.getitem: access.get_item,
    range: make_range,
    zip: _overload_zip,
    enumerate: _overload_enumerate,
    reversed: _overload_reversed,
    next: _overload_next,
    list: _create_collection_overload(list),
    tuple: _create_collection_overload(tuple),
    map: _overload_map,
    itertools.starmap: functools.partial(call, prelude.map_rows),
    filter: functools.partial(call, prelude.filter_items),
    itertools.chain: lambda *iterables: call(prelude.chain_iterables, iterables),
    itertools.chain.from_iterable: functools.partial(call, prelude.chain_iterables),
    itertools.accumulate: _create_prelude_overload(itertools.accumulate, prelude.accumulate_items),
    itertools.pairwise: _create_dynamic_length_overload(itertools.pairwise, prelude.generate_pairs),
    itertools.islice: _create_dynamic_length_overload(itertools.islice, prelude.slice_items),
    itertools.product: _create_dynamic_length_overload(itertools.product, prelude.build_cartesian_product),
    itertools.combinations: _create_dynamic_length_overload(itertools.combinations, prelude.generate_combinations),
    itertools.zip_longest: _create_dynamic_length_overload(itertools.zip_longest, prelude.zip_longest),
    itertools.takewhile: functools.partial(call, prelude.take_while),
    itertools.dropwhile: functools.partial(call, prelude.drop_while),
    itertools.repeat: _overload_repeat,
    itertools.cycle: _overload_cycle,
    bisect.bisect_left: _create_prelude_overload(bisect.bisect_left, prelude.find_insertion_point, True),
    bisect.bisect_right: _create_prelude_overload(bisect.bisect_right, prelude.find_insertion_point, False),
    heapq.nlargest: _create_prelude_overload(heapq.nlargest, prelude.select_top_items, True),
    heapq.nsmallest: _create_prelude_overload(heapq.nsmallest, prelude.select_top_items, False),
    iter: create_iterator,
    math.fsum: _create_prelude_overload(math.fsum, prelude.compute_sum),
    statistics.fmean: _create_prelude_overload(statistics.fmean, prelude.compute_mean),
    functools.reduce: _overload_reduce,
    sum: _create_prelude_overload(sum, prelude.compute_sum),
    math.prod: _create_prelude_overload(math.prod, prelude.compute_product),
    any: _create_prelude_overload(any, prelude.is_any_true),
    all: _create_prelude_overload(all, prelude.are_all_true),
    min: _create_prelude_overload(min, prelude.find_extremum, operator.lt),
    max: _create_prelude_overload(max, prelude.find_extremum, operator.gt),
    sorted: _overload_sorted,
    isinstance: lambda value, class_info: isinstance(_create_example_value(value), class_info),
    type: lambda value, *definition: type(_create_example_value(value), *definition),
    getattr: _overload_getattr,
    hasattr: _overload_hasattr,
    str: lambda *args, **kwargs: str(*args, **kwargs) if kwargs else access.render_string(str, *args),
    repr: functools.partial(access.render_string, repr),
    format: functools.partial(access.render_string, format),
}
