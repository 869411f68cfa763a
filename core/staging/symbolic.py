"""Symbolic Python values: data-dependent values other than tensors and numbers."""

from __future__ import annotations

import enum
import operator
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from ..base.python_compat import DICT_TYPES, get_template_fields
from ..ir.builder import tracing_state
from ..ir.graph import Value
from ..tensor.nn.layer import Layer
from ..tensor.tensor import Tensor
from ..transform.errors import ConversionError

if TYPE_CHECKING:
    from .merging.tree_spec import TreeSpec

SEQUENCES = (list, tuple, deque)


class UndefinedMarker(enum.Enum):
    """Markers for a variable, attribute or key that has no value."""

    UNDEFINED = "unset"  # a variable, attribute or key that does not exist
    NO_VALUE = "no value"  # a value that is never read on this path


UNDEFINED, NO_VALUE = UndefinedMarker.UNDEFINED, UndefinedMarker.NO_VALUE


class Symbolic:
    """The base of symbolic values. An operation that requires a concrete value raises `ConversionError`."""

    what: str
    fix: str

    def raise_conversion_error(self, *_: Any) -> NoReturn:
        """Raise `ConversionError`, because unconverted code requested the concrete value."""
        raise ConversionError(f"Unconverted code requires {self.what}.", self.fix, is_data_request=True)

    __bool__ = __len__ = __iter__ = __index__ = __float__ = __eq__ = __hash__ = raise_conversion_error
    __str__ = __format__ = __array__ = raise_conversion_error


class Choice(Symbolic):
    """A data-dependent selection among values that one tensor cannot represent. Each use branches on the selector."""

    what = "the Python value that a tensor condition selects"
    fix = "Use the value inside each branch, or make it a tensor of one dtype and rank on every path."
    __array_ufunc__ = None
    _selector: Tensor
    _options: tuple[Any, ...]

    def __init__(self, selector: Tensor, options: tuple[Any, ...]) -> None:
        vars(self).update(_selector=selector, _options=options)

    def __getattribute__(self, name: str) -> Any:
        """Forward every public name, including `what` and `fix`, to the options."""
        if name.startswith("__") or name in ("_selector", "_options"):
            return object.__getattribute__(self, name)
        return _call_converted(getattr, self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        _call_converted(setattr, self, name, value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _call_converted(self, *args, **kwargs)

    def __iter__(self) -> Iterator[Any]:
        items = _call_converted(tuple, self)
        return _raise_choice_error() if isinstance(items, Choice) or has_symbolic_items(items) else iter(items)

    def __repr__(self) -> str:
        return "<one of " + ", ".join(map(repr, self._options)) + ">"


def _raise_choice_error(*_: Any) -> NoReturn:
    raise ConversionError(f"Unconverted code requires {Choice.what}.", Choice.fix, is_data_request=True)


def _call_converted(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return (
        tracing_state.builder.call_user_code(function, *args, **kwargs)
        if tracing_state.builder
        else _raise_choice_error()
    )


def _create_operator_method(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    return lambda self, *others: (
        _call_converted(function, *others, self) if reflected else _call_converted(function, self, *others)
    )


BINARY_OPERATOR_NAMES = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()
_OTHER_OPERATOR_NAMES = [
    *"lt le gt ge eq ne neg pos invert abs getitem".split(),
    *(f"i{name}" for name in BINARY_OPERATOR_NAMES),
]
OPERATORS = {name: getattr(operator, f"__{name}__") for name in (*BINARY_OPERATOR_NAMES, *_OTHER_OPERATOR_NAMES)}
for _name, _function in OPERATORS.items():
    setattr(Choice, f"__{_name}__", _create_operator_method(_function))
for _name in BINARY_OPERATOR_NAMES:
    setattr(Choice, f"__r{_name}__", _create_operator_method(OPERATORS[_name], reflected=True))
for _name in ("bool", "len", "index", "float", "hash", "str", "format", "array", "enter", "exit"):
    setattr(Choice, f"__{_name}__", _raise_choice_error)


class SymbolicItems(Symbolic):
    """A placeholder for a data-dependent number of items inside a list or tuple, which keeps its identity.

    Every item has the tree spec `item`. `columns` has one list-typed graph value for each leaf of that spec.
    """

    what = "the items of a list whose length depends on a tensor"
    fix = "Loop over the list, index it, or join it with paddle.stack or paddle.concat first."

    def __init__(self, item: TreeSpec, columns: tuple[Value, ...]) -> None:
        self.item, self.columns = item, columns

    def __repr__(self) -> str:
        return "<any number of items>"


class SymbolicSequence(Symbolic):
    """A sequence or iterator, such as a `range` or a `zip`, whose length is data-dependent."""

    what = "the items of a sequence whose length depends on a tensor"
    fix = "Use it in a `for` loop or a comprehension."

    def __init__(self, get_length: Callable[[], Any], get_item: Callable[[Any], Any], is_iterator: bool = True) -> None:
        self._get_length, self._get_item, self.is_iterator = get_length, get_item, is_iterator
        self._consumed_count: list[Any] = [0]  # boxed in a list, so that snapshots detect changes

    def get_length(self) -> Any:
        """Return the number of remaining items."""
        return self._get_length() if _is_zero(self._consumed_count[0]) else self._get_length() - self._consumed_count[0]

    def get_item(self, index: Any) -> Any:
        """Return the remaining item at `index`."""
        return self._get_item(index if _is_zero(self._consumed_count[0]) else index + self._consumed_count[0])

    def consume_items(self, count: Any) -> None:
        """Mark `count` items as consumed, if this is an iterator."""
        if self.is_iterator:
            self._consumed_count[0] += count


def _is_zero(number: Any) -> bool:
    return type(number) is int and number == 0


class SymbolicString(Symbolic):
    """The data-dependent string `render(*args)`, which can be printed, raised or returned."""

    what = "a string that is made from tensors"
    fix = "Such a string can only be printed, raised or returned. Compare the numbers instead."

    def __init__(self, render: Callable[..., str], *args: Any) -> None:
        self.render, self.args = render, args

    def __add__(self, other: Any) -> SymbolicString:
        return SymbolicString(operator.add, self, other)

    def __radd__(self, other: Any) -> SymbolicString:
        return SymbolicString(operator.add, other, self)

    def __repr__(self) -> str:
        return self.args[0] if self.args and isinstance(self.args[0], str) else "<text>"


def has_symbolic_items(items: Any) -> bool:
    """Return whether `items` is a sequence that contains `SymbolicItems`."""
    return isinstance(items, SEQUENCES) and SymbolicItems in map(type, items)


def may_be_undefined(value: Any) -> bool:
    """Return whether `value` is a `Choice` with an `UNDEFINED` option."""
    return type(value) is Choice and any(option is UNDEFINED for option in value._options)


def is_graph_tensor(value: Any) -> bool:
    """Return whether `value` is a tensor and tracing is active. This includes parameters, which can change."""
    return isinstance(value, Tensor) and tracing_state.builder is not None


def wrap_tensor(value: Any) -> Any:
    """Return `value` as a `Tensor` if it is an eager tensor of the traced library, and otherwise unchanged."""
    return tracing_state.frontend.wrap_tensor(value)


def is_layer(value: Any) -> bool:
    """Return whether `value` is a layer of the built-in API or of the traced library."""
    return isinstance(value, (Layer, tracing_state.frontend.layer_types))


def is_graph_number(value: Any) -> bool:
    """Return whether `value` is a graph value that represents a Python number."""
    return isinstance(value, Tensor) and value.weak


def get_key_order(value: Any) -> Choice | None:
    """Return the `Choice` of key orders of `value` if it is a dict whose order is data-dependent, or else None."""
    key_orders = getattr(tracing_state.builder, "key_orders", None)
    return None if key_orders is None else key_orders.by_dict_id.get(id(value))


def find_nested(value: Any, test: Callable[[Any], Any], depth: int = 6) -> Any:
    """Return the first item that satisfies `test` in nested sequences, dicts, templates and slices, or None.

    A dict's data-dependent key order counts as one of its items.
    """
    if isinstance(value, SEQUENCES):
        parts = value
    elif isinstance(value, DICT_TYPES):
        parts = value.values() if (order := get_key_order(value)) is None else (order, *value.values())
    elif (fields := get_template_fields(value)) is not None:
        parts = fields.values()
    elif type(value) is slice:
        parts = (value.start, value.stop, value.step)
    else:
        return value if test(value) else None
    for part in parts if depth else ():
        if (match := find_nested(part, test, depth - 1)) is not None:
            return match
    return None


def is_data_dependent(value: Any) -> bool:
    """Return whether `value` is a tensor or a symbolic value."""
    return isinstance(value, (Tensor, Symbolic))
