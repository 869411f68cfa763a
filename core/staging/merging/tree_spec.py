"""Tree specs, which describe how a Python value maps to graph values, and the join of two tree specs.

An `if` or `while` op can only output graph values, so each variable is described by a tree of Python structure with
graph values at its leaves. Joining the specs of all paths determines the op's outputs, and how to rebuild the variable
from them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from types import BuiltinMethodType
from typing import Any

import numpy as np

from ...ir.types import ListType, TensorType, Type
from ...tensor.tensor import Tensor
from ...transform.errors import ConversionError
from ..symbolic import NO_VALUE, Choice, SymbolicItems, get_key_order, is_layer, wrap_tensor
from .containers import ContainerKind, decompose_value, is_mutable
from .key_order import KEY_ORDER_PART
from .snapshot import Contents

INDEX_TYPE = TensorType((), "int64")
MAX_POSSIBLE_VALUE_COUNT = 16
_MAX_OPTION_COUNT = 128
_VALUE_TYPES = (bool, int, str, bytes, range, frozenset, np.dtype, BuiltinMethodType)


class TreeSpec:
    """The structure of a nested Python value."""

    def get_children(self) -> Iterable[TreeSpec]:
        """Return the direct child specs."""
        return ()

    def walk(self, visited_ids: set[int]) -> Iterator[TreeSpec]:
        """Yield this spec and its descendants, skipping those whose id is in `visited_ids`."""
        if id(self) not in visited_ids:
            visited_ids.add(id(self))
            yield self
            for child in self.get_children():
                yield from child.walk(visited_ids)

    def list_constants(self) -> list[Any]:
        """Return the values of all constant specs in this tree, including those in sequence items."""
        item_constants = [
            tree_spec.item.list_constants() for tree_spec in self.walk(set()) if isinstance(tree_spec, SequenceSpec)
        ]
        return sum(
            item_constants, [tree_spec.value for tree_spec in self.walk(set()) if isinstance(tree_spec, ConstantSpec)]
        )


@dataclass(eq=False)
class ConstantSpec(TreeSpec):
    """A value that is the same object on every path, and so needs no graph value."""

    value: Any


@dataclass(eq=False)
class Leaf(TreeSpec):
    """One graph value: a tensor, a Python number or a column of a sequence."""

    type: Type
    weak: bool = False  # a Python number
    source: Any = None  # in the spec of an actual value: its tensor, graph value or number
    possible_values: frozenset[Any] | None = None  # all values of an enumerable number


@dataclass(eq=False)
class ContainerSpec(TreeSpec):
    """A tuple, list, dict, object or closure that is rebuilt from its parts."""

    kind: ContainerKind
    parts: dict[Any, TreeSpec]
    is_copy: bool = False  # the original object has an alias, which a change to the copy would not affect
    source: Any = None  # in the spec of an actual value: the original object

    def get_children(self) -> Iterable[TreeSpec]:
        return self.parts.values()


@dataclass(eq=False)
class SequenceSpec(TreeSpec):
    """The spec of `SymbolicItems`. The leaves of `item` describe one item, and are not leaves of this spec."""

    item: TreeSpec
    columns: list[Leaf]
    # By id, the specs of objects that are constants in `item` but were created in the block that ends.
    objects: dict[int, TreeSpec] = field(default_factory=dict)

    def get_children(self) -> Iterable[TreeSpec]:
        return *self.columns, *self.objects.values()

    @property
    def expanded_item(self) -> TreeSpec:
        """The item spec with the current contents of `objects`, whose leaves have a source and no column."""
        return replace_constants(self.item, self.objects)


@dataclass(eq=False)
class UnionSpec(TreeSpec):
    """The spec of a `Choice`: `selector` is the index of the active option."""

    selector: Leaf
    options: list[TreeSpec]

    def get_children(self) -> Iterable[TreeSpec]:
        return self.selector, *self.options


NO_VALUE_SPEC = ConstantSpec(NO_VALUE)


def list_leaves(*tree_specs: TreeSpec) -> list[Leaf]:
    """Return the distinct leaves of `tree_specs`, in traversal order."""
    visited_ids: set[int] = set()
    return [part for tree_spec in tree_specs for part in tree_spec.walk(visited_ids) if type(part) is Leaf]


def replace_constants(tree_spec: TreeSpec, objects: dict[int, TreeSpec]) -> TreeSpec:
    """Return `tree_spec` with each constant whose id is in `objects` replaced by its spec in `objects`."""
    if not objects:
        return tree_spec
    if type(tree_spec) is ContainerSpec:
        return replace(
            tree_spec, parts={key: replace_constants(part, objects) for key, part in tree_spec.parts.items()}
        )
    if type(tree_spec) is UnionSpec:
        return UnionSpec(tree_spec.selector, [replace_constants(option, objects) for option in tree_spec.options])
    if type(tree_spec) is SequenceSpec:
        return SequenceSpec(replace_constants(tree_spec.item, objects), tree_spec.columns)
    return objects.get(id(tree_spec.value), tree_spec) if type(tree_spec) is ConstantSpec else tree_spec


def is_same_constant(first: Any, second: Any) -> bool:
    """Return whether `first` and `second` are one object, or equal immutable values of one type."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, (float, complex, np.generic)):
        return repr(first) == repr(second)  # NaN is the same as NaN, and 0.0 is not -0.0
    return isinstance(first, _VALUE_TYPES) and first == second


class TreeSpecBuilder:
    """Builds tree specs in which an aliased object is one node. A value that satisfies `is_constant` is not entered."""

    def __init__(self, is_constant: Callable[[Any], bool], possible_values: dict[Any, frozenset[Any]]) -> None:
        self._is_constant, self._possible_values = is_constant, possible_values
        self._spec_cache: dict[int, tuple[Any, TreeSpec | None]] = {}

    def __call__(self, value: Any) -> TreeSpec:
        if value is NO_VALUE:
            return NO_VALUE_SPEC
        if self._is_constant(value) or is_layer(value):
            return ConstantSpec(value)
        if id(value) not in self._spec_cache:
            self._spec_cache[id(value)] = value, None
            self._spec_cache[id(value)] = value, _build_root_spec(value, self, self._possible_values)
        tree_spec = self._spec_cache[id(value)][1]
        if tree_spec is None:
            raise ConversionError(
                f"A {type(value).__name__} that refers to itself cannot leave a branch, loop or converted function.",
                "Pass the tensors that it contains instead.",
            )
        return tree_spec


def _build_root_spec(
    value: Any, build_spec: Callable[[Any], TreeSpec], possible_values: dict[Any, frozenset[Any]]
) -> TreeSpec:
    if isinstance(value := wrap_tensor(value), Tensor):
        return Leaf(value.tensor_type, value.weak, value, possible_values.get(value.graph_value))
    if type(value) is Choice:
        return UnionSpec(Leaf(INDEX_TYPE, True, value._selector), [build_spec(option) for option in value._options])
    if type(value) is SymbolicItems:
        columns = [Leaf(column.type, source=column) for column in value.columns]
        objects = {id(constant): build_spec(constant) for constant in value.item.list_constants()}
        return SequenceSpec(
            value.item,
            columns,
            {key: tree_spec for key, tree_spec in objects.items() if type(tree_spec) is not ConstantSpec},
        )
    decomposition = decompose_value(value)
    if decomposition is None:
        return ConstantSpec(value)
    kind, parts = decomposition
    if (order := get_key_order(value)) is not None:
        kind, parts = kind._replace(keys=(*kind.keys, KEY_ORDER_PART)), parts | {KEY_ORDER_PART: order}
    return ContainerSpec(kind, {key: build_spec(part) for key, part in parts.items()}, source=value)


def expand_constant(tree_spec: TreeSpec, possible_values: dict[Any, frozenset[Any]]) -> TreeSpec:
    """Return a constant spec of a number, tensor or immutable value as a spec that can vary; others are unchanged."""
    if type(tree_spec) is not ConstantSpec:
        return tree_spec
    value = wrap_tensor(tree_spec.value)
    if isinstance(value, (np.integer, np.floating, np.bool_)):
        value = value.item()
    if type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**63):
        dtype = {bool: "bool", int: "int64", float: "float64"}[type(value)]
        return Leaf(TensorType((), dtype), True, value, frozenset((value,)))
    return (
        _build_root_spec(value, ConstantSpec, possible_values)
        if isinstance(value, Tensor) or not is_mutable(type(value))
        else tree_spec
    )


class TreeSpecJoiner:
    """Computes the narrowest tree spec that covers two specs.

    With `is_loop`, numbers and sequence lengths that differ are assumed to change in every iteration.
    """

    def __init__(self, possible_values: dict[Any, frozenset[Any]], is_loop: bool) -> None:
        self._possible_values, self._is_loop = possible_values, is_loop
        self._join_cache: dict[tuple[int, int], tuple[TreeSpec, TreeSpec, TreeSpec]] = {}

    def __call__(self, first: TreeSpec, second: TreeSpec) -> TreeSpec:
        if is_no_value(first) or is_no_value(second):
            return second if is_no_value(first) else first
        if type(first) is ConstantSpec and type(second) is ConstantSpec and is_same_constant(first.value, second.value):
            return first
        return self._build_union([*self._list_options(first), *self._list_options(second)])

    def _build_union(self, candidates: list[TreeSpec]) -> TreeSpec:
        """Return the union of `candidates`. No two of its options can be merged, so a value matches at most one."""
        options: list[TreeSpec] = []
        for candidate in candidates:
            insert_index, unmerged_options = None, []
            for earlier_option in options:
                if (merged := self._merge_specs(earlier_option, candidate)) is None:
                    unmerged_options.append(earlier_option)
                else:
                    candidate, insert_index = merged, len(unmerged_options) if insert_index is None else insert_index
            unmerged_options.insert(len(unmerged_options) if insert_index is None else insert_index, candidate)
            options = unmerged_options
        if len(options) > _MAX_OPTION_COUNT:
            raise ConversionError(
                f"A variable could hold any of more than {_MAX_OPTION_COUNT} Python values here, depending on tensors.",
                "Make it a number or a tensor.",
            )
        return options[0] if len(options) == 1 else UnionSpec(Leaf(INDEX_TYPE, True), options)

    def _list_options(self, tree_spec: TreeSpec) -> list[TreeSpec]:
        expanded_spec = expand_constant(tree_spec, self._possible_values)
        return expanded_spec.options if type(expanded_spec) is UnionSpec else [tree_spec]

    def _merge_specs(self, first: TreeSpec, second: TreeSpec) -> TreeSpec | None:
        """Return the tree spec that covers `first` and `second`, or None if a run-time selector is required."""
        if type(first) is ConstantSpec and type(second) is ConstantSpec and is_same_constant(first.value, second.value):
            return first
        key = id(first), id(second)
        if key not in self._join_cache:
            merged = self._merge_expanded(
                expand_constant(first, self._possible_values), expand_constant(second, self._possible_values)
            )
            if merged is None:
                return None
            self._join_cache[key] = first, second, merged  # holding both keeps their ids unique
        return self._join_cache[key][2]

    def _merge_expanded(self, first: Any, second: Any) -> TreeSpec | None:
        if type(first) is not type(second) or type(first) is ConstantSpec:
            return None
        if type(first) is SequenceSpec:
            return self.build_sequence_spec([first, second])
        if type(first) is Leaf:
            value_type, other_type = first.type, second.type
            if not (isinstance(value_type, TensorType) and are_leaves_compatible(first, second)):
                return None
            shape = tuple(a if a == b else None for a, b in zip(value_type.shape, other_type.shape))
            possible_values = (
                first.possible_values | second.possible_values
                if first.possible_values and second.possible_values and not self._is_loop
                else None
            )
            possible_values = (
                possible_values if possible_values and len(possible_values) <= MAX_POSSIBLE_VALUE_COUNT else None
            )
            return Leaf(TensorType(shape, value_type.dtype), first.weak, possible_values=possible_values)
        if first.kind == second.kind:
            return ContainerSpec(first.kind, {key: self(part, second.parts[key]) for key, part in first.parts.items()})
        if not is_same_sequence_type(first.kind, second.kind):
            return None
        if self._is_loop or first.kind.cls is Contents or any(first.kind.keys) or any(second.kind.keys):
            return ContainerSpec(
                first.kind._replace(keys=(True,)),
                {0: self.build_sequence_spec([*first.get_children(), *second.get_children()])},
            )
        return None

    def build_sequence_spec(self, parts: Iterable[TreeSpec]) -> SequenceSpec:
        """Return a sequence spec that covers every item of `parts`."""
        item: TreeSpec = NO_VALUE_SPEC
        for part in parts:
            expanded_spec = expand_constant(part, self._possible_values)
            item_spec = self._build_item_spec(
                expanded_spec.expanded_item if type(expanded_spec) is SequenceSpec else part
            )
            item = TreeSpecJoiner(self._possible_values, self._is_loop)(item, item_spec)
        types = [leaf.type for leaf in list_leaves(item)] or [INDEX_TYPE]  # a list of constants still has a length
        return SequenceSpec(
            item, [Leaf(ListType(value_type if isinstance(value_type, TensorType) else None)) for value_type in types]
        )

    def _build_item_spec(self, tree_spec: TreeSpec) -> TreeSpec:
        """Return an unaliased copy of `tree_spec` in which every number and tensor can vary."""
        expanded_spec = expand_constant(tree_spec, self._possible_values)
        if type(expanded_spec) is Leaf:
            return replace(expanded_spec, source=None)
        if type(expanded_spec) is ContainerSpec:
            parts = {key: self._build_item_spec(part) for key, part in expanded_spec.parts.items()}
            return ContainerSpec(expanded_spec.kind, parts, is_copy=True)
        if type(expanded_spec) is SequenceSpec:
            return self.build_sequence_spec([expanded_spec])
        if type(expanded_spec) is UnionSpec:
            return self._build_union([self._build_item_spec(option) for option in expanded_spec.options])
        return expanded_spec


def is_no_value(tree_spec: TreeSpec) -> bool:
    """Return whether `tree_spec` describes `NO_VALUE`."""
    return type(tree_spec) is ConstantSpec and tree_spec.value is NO_VALUE


def are_leaves_compatible(first: Any, second: Any) -> bool:
    """Return whether one graph value can represent both leaves."""
    leaf_types = [(leaf.weak, leaf.type.dtype, len(leaf.type.shape)) for leaf in (first, second)]
    return leaf_types[0] == leaf_types[1]


def is_same_sequence_type(first: ContainerKind, second: ContainerKind) -> bool:
    """Return whether `first` and `second` are resizable sequences of one type, regardless of length."""
    return first.is_resizable and (first.cls, first.detail) == (second.cls, second.detail)


def compute_fingerprint(tree_specs: Iterable[TreeSpec], include_shapes: bool = True) -> list[Any]:
    """Return a value that is equal for tree specs with the same structure, types and aliasing."""
    entries: list[Any] = []
    indices_by_id: dict[int, int] = {}

    def append_spec(tree_spec: Any) -> None:
        spec_type = type(tree_spec)
        if spec_type is ConstantSpec:
            entries.append(id(tree_spec.value))
        elif id(tree_spec) in indices_by_id:
            entries.append(("again", indices_by_id[id(tree_spec)]))
        else:
            indices_by_id[id(tree_spec)] = len(indices_by_id)
            if spec_type is Leaf:
                entries.append(
                    (
                        tree_spec.weak,
                        tree_spec.type if include_shapes else (tree_spec.type.dtype, len(tree_spec.type.shape)),
                    )
                )
            elif spec_type is ContainerSpec:
                entries.append((tree_spec.kind, *tree_spec.parts))
            else:
                entries.append((spec_type, len(tree_spec.objects if spec_type is SequenceSpec else tree_spec.options)))
            for child in (tree_spec.item,) if spec_type is SequenceSpec else tree_spec.get_children():
                append_spec(child)

    for tree_spec in tree_specs:
        append_spec(tree_spec)
    return entries
