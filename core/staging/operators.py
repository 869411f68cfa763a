"""Runtime operators for arithmetic and attribute assignment, which convert the user methods that Python would call."""

from __future__ import annotations

import functools
from typing import Any

from ..ir.builder import tracing_state
from ..transform.errors import ConversionError
from . import prelude
from .access import format_percent, get_attribute, multiply_sequence
from .choices import has_conditional_order, resolve_key_orders
from .symbolic import OPERATORS, SEQUENCES, Choice, SymbolicString, wrap_tensor
from .user_code import call, get_class_member, get_special_method, is_user_function

_REFLECTED_COMPARISONS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def apply_operator(name: str, left: Any, *right: Any) -> Any:
    """Apply the operator whose method is `name`, such as "add", "iadd" or "neg", to `left` and `right`."""
    left, right = wrap_tensor(left), tuple(map(wrap_tensor, right))
    if name in _REFLECTED_COMPARISONS and isinstance(left, SEQUENCES) and isinstance(right[0], SEQUENCES):
        return call(prelude.compare_sequences, OPERATORS[name], left, *right)
    binary_name = name.removeprefix("i") if right else name
    candidates = [(left, candidate_name, right) for candidate_name in dict.fromkeys((name, binary_name))]
    candidates += [(other, _REFLECTED_COMPARISONS.get(name, f"r{binary_name}"), (left,)) for other in right]
    for owner, method_name, others in candidates:
        if method := get_special_method(owner, f"__{method_name}__"):
            if (result := call(method, *others)) is not NotImplemented:
                return result
        elif hasattr(type(owner), f"__{method_name}__") and not isinstance(owner, (int, float)):
            break
    if name == "mod" and isinstance(left, (str, SymbolicString)):
        return format_percent(left, *right)
    if name == "mul":
        return multiply_sequence(left, *right)
    return resolve_key_orders((left, *right), OPERATORS[name])


def merge_mappings(*mappings: Any) -> Any:
    """Return `{**mappings[0], **mappings[1], ...}`, in the key order of each path."""
    return resolve_key_orders(
        mappings, lambda *ordered: functools.reduce(lambda merged, new: {**merged, **new}, ordered, {})
    )


def call_with_mappings(function: Any, args: tuple[Any, ...], *mappings: Any) -> Any:
    """Return `function(*args, **mappings[0], **mappings[1], ...)`, with the keywords in the order of each path."""

    def call_in_order(*ordered: Any) -> Any:
        return function(*args, **functools.reduce(lambda merged, new: dict(**merged, **new), ordered, {}))

    return resolve_key_orders(mappings, call_in_order)


def require_concrete_order(value: Any) -> Any:
    """Return `value`, the right operand of `|=`, or raise `ConversionError` if its key order is data-dependent."""
    if has_conditional_order(value):
        raise ConversionError("`|=` reads a dict whose key order depends on a tensor.", "Call `update` instead.")
    return value


class _AttributeProxy:
    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "owner", owner)

    def __getattribute__(self, name: str) -> Any:
        return get_attribute(object.__getattribute__(self, "owner"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        owner = object.__getattribute__(self, "owner")
        setter = getattr(get_class_member(type(owner), name), "fset", None)
        if method := get_special_method(owner, "__setattr__"):
            call(method, name, value)
        elif is_user_function(setter):
            call(setter, owner, value)
        else:
            tracing_state.frontend.set_attribute(owner, name, value)


def wrap_attribute_owner(owner: Any) -> Any:
    """Return a proxy for `owner` that converts a user `__setattr__` or property setter."""
    return owner if type(owner) is Choice else _AttributeProxy(wrap_tensor(owner))
