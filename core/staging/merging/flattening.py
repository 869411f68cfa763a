"""Flattens a Python value into the graph values of a tree spec, and unflattens it from them."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...ir.graph import Value
from ...ir.ops import lists
from ...tensor.promotion import create_graph_number
from ...tensor.tensor import wrap_array, wrap_graph_value
from ...transform.errors import ConversionError
from ..host_arrays import HostArray
from ..symbolic import Choice, SymbolicItems, SymbolicString
from ..trace import Trace
from .containers import compose_value, decompose_value, is_mutable
from .key_order import KEY_ORDER_PART, sort_keys
from .snapshot import has_identical_items
from .tree_spec import (
    INDEX_TYPE,
    ConstantSpec,
    ContainerSpec,
    Leaf,
    SequenceSpec,
    TreeSpec,
    UnionSpec,
    are_leaves_compatible,
    compute_fingerprint,
    expand_constant,
    is_no_value,
    is_same_constant,
    is_same_sequence_type,
    list_leaves,
    replace_constants,
)

LeafValues = dict[Leaf, Any]  # the tensor, graph value or Python number of each defined leaf


class Flattener:
    """Maps the tree specs of actual values onto wider tree specs, emitting ops into the current block."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._sources: Mapping[Leaf, Value] = {}  # the current item of the sequence that is being copied
        self._targets: dict[ContainerSpec, ContainerSpec] = {}
        self.duplicated_objects: list[Any] = []  # aliased objects that unflattening would duplicate

    def assign_leaves(self, sources: Iterable[TreeSpec], targets: Iterable[TreeSpec]) -> LeafValues:
        """Return the value of each leaf of `targets` that the corresponding spec in `sources` defines."""
        leaf_values: LeafValues = {}
        for source, target in zip(sources, targets):
            self._fill_leaves(source, target, leaf_values)
        return leaf_values

    def get_graph_values(self, leaf_values: LeafValues, target_leaves: Iterable[Leaf]) -> list[Value]:
        """Return a graph value for each of `target_leaves`; a leaf missing from `leaf_values` gets an undefined one."""
        trace = self._trace
        return [
            trace.get_graph_value(leaf_values[leaf])
            if leaf in leaf_values
            else trace.emit_op(lists.undefined, leaf.type)
            for leaf in target_leaves
        ]

    def _get_source(self, leaf: Leaf) -> Any:
        return self._sources.get(leaf, leaf.source)

    def _fill_leaves(self, source: TreeSpec, target: Any, leaf_values: LeafValues) -> None:
        if type(target) is ConstantSpec or is_no_value(source):
            return
        expanded_spec: Any = expand_constant(source, self._trace.possible_values)
        if type(expanded_spec) is UnionSpec:
            self._fill_from_union(expanded_spec, target, leaf_values)
        elif type(target) is UnionSpec:
            index = leaf_values[target.selector] = self._find_option_index(source, expanded_spec, target.options)
            self._fill_leaves(source, target.options[index], leaf_values)
        elif type(target) is Leaf:
            leaf_values[target] = self._get_source(expanded_spec)
        elif type(target) is SequenceSpec:
            self._fill_sequence(expanded_spec, target, leaf_values)
        else:
            self._record_aliasing(expanded_spec, target)
            if expanded_spec.kind == target.kind:
                for key, part in expanded_spec.parts.items():
                    self._fill_leaves(part, target.parts[key], leaf_values)
            else:
                leaf_values.update(
                    zip(target.parts[0].columns, self.flatten_items(expanded_spec.get_children(), target.parts[0]))
                )

    def _fill_sequence(self, source: TreeSpec, target: SequenceSpec, leaf_values: LeafValues) -> None:
        if target.objects:  # no other path has such a list, so `source` is `target`
            leaf_values.update((column, self._get_source(column)) for column in target.columns)
            leaf_values.update(self.assign_leaves(target.objects.values(), target.objects.values()))
        else:
            leaf_values.update(zip(target.columns, self.flatten_items([source], target)))

    def _record_aliasing(self, source: ContainerSpec, target: ContainerSpec) -> None:
        earlier_target = self._targets.setdefault(source, target)
        if earlier_target is not target:
            earlier_target.is_copy = target.is_copy = True
            self.duplicated_objects.append(source.source)

    def _find_option_index(self, source: TreeSpec, expanded_spec: Any, options: Sequence[Any]) -> int:
        def score_option(option: Any) -> int:
            if option is source:
                return 4
            if type(option) is ConstantSpec:
                return 3 * (type(source) is ConstantSpec and is_same_constant(source.value, option.value))
            if type(option) is not type(expanded_spec):
                return 0
            if type(option) is Leaf:
                return 2 * are_leaves_compatible(option, expanded_spec)
            if option.kind == expanded_spec.kind:
                return 2
            return option.kind.keys == (True,) and is_same_sequence_type(option.kind, expanded_spec.kind)

        return max(range(len(options)), key=lambda index: score_option(options[index]))

    def _fill_from_union(self, source: UnionSpec, target: TreeSpec, leaf_values: LeafValues) -> None:
        """Fill `target` from every option of `source`. Unselected options hold placeholders, so no branch is needed."""
        candidates: dict[Leaf, dict[int, Any]] = {}
        for index, option in enumerate(source.options):
            for leaf, item in self.assign_leaves([option], [target]).items():
                candidates.setdefault(leaf, {})[index] = item
        selector = self._get_source(source.selector)
        for leaf, items in candidates.items():
            keeps_order = len(items) == len(source.options) and all(map(is_same_constant, items, items.values()))
            leaf_values[leaf] = selector if keeps_order else self._emit_selection(selector, list(items.items()), leaf)

    def _emit_selection(self, selector: Any, items: list[tuple[int, Any]], leaf: Leaf) -> Any:
        trace, selected_value = self._trace, items[-1][1]
        for index, item in reversed(items[:-1]):
            condition = wrap_graph_value(trace.get_graph_value(selector), weak=True) == index
            blocks = []
            for branch_value in (item, selected_value):
                with trace.enter_block() as block:
                    block.results = [trace.get_graph_value(branch_value)]
                blocks.append(block)
            (selected_value,) = trace.add_if(condition, blocks, [leaf.type])
        return selected_value

    def flatten_items(self, parts: Iterable[TreeSpec], target: SequenceSpec) -> list[Value]:
        """Return the list-typed graph values that hold all items in `parts`, one for each column of `target`."""
        trace = self._trace
        columns: list[Value] = []
        for part in parts:
            expanded_spec = expand_constant(part, trace.possible_values)
            if type(expanded_spec) is not SequenceSpec:
                row = self.flatten_item(part, target)
                columns = [
                    trace.emit_op(lists.list_append, *pair)
                    for pair in zip(columns or self._emit_empty_columns(target), row)
                ]
                continue
            part_columns = [trace.get_graph_value(self._get_source(column)) for column in expanded_spec.columns]
            item = expanded_spec.expanded_item
            if _has_objects(item) or compute_fingerprint([item], include_shapes=False) != compute_fingerprint(
                [target.item], include_shapes=False
            ):
                part_columns = self._emit_column_conversion(item, part_columns, target)
            if columns or any(column.type != leaf.type for column, leaf in zip(part_columns, target.columns)):
                part_columns = [
                    trace.emit_op(lists.list_join, *pair)
                    for pair in zip(columns or self._emit_empty_columns(target), part_columns)
                ]
            columns = part_columns
        return columns or self._emit_empty_columns(target)

    def flatten_item(self, item: TreeSpec, target: SequenceSpec) -> list[Value]:
        """Return the graph values of `item`, one for each column of `target`."""
        return self.get_graph_values(self.assign_leaves([item], [target.item]), list_leaves(target.item)) or [
            self._trace.get_graph_value(0)
        ]

    def _emit_empty_columns(self, target: SequenceSpec) -> list[Value]:
        return [self._trace.emit_op(lists.list_new, getattr(column.type, "item", None)) for column in target.columns]

    def _emit_column_conversion(self, item: TreeSpec, columns: list[Value], target: SequenceSpec) -> list[Value]:
        """Emit a loop that copies `columns` into the columns of `target`, whose item spec is wider."""
        trace = self._trace
        length = wrap_graph_value(trace.emit_op(lists.list_length, columns[0]), weak=True)
        initial = [trace.get_graph_value(0), *self._emit_empty_columns(target)]
        with trace.enter_block() as body:
            row_index, *output_columns = [
                trace.add_argument(value_type)
                for value_type in (INDEX_TYPE, *(column.type for column in target.columns))
            ]
            reader = copy.copy(self)  # it shares the aliasing records
            reader._sources = read_row(trace, item, columns, row_index)
            row = reader.flatten_item(item, target)
            next_index = wrap_graph_value(row_index, weak=True) + 1
            extended_columns = [trace.emit_op(lists.list_append, *pair) for pair in zip(output_columns, row)]
            body.results = [
                trace.get_graph_value(next_index < length),
                trace.get_graph_value(next_index),
                *extended_columns,
            ]
        return trace.add_while(length > create_graph_number(0), initial, body)[1:]


def _has_objects(item: TreeSpec) -> bool:
    """Return whether `SequenceSpec.expanded_item` inserted the spec of an actual object into `item`."""
    parts = item.walk(set())
    return any(
        _has_objects(part.item)
        if type(part) is SequenceSpec
        else type(part) is ContainerSpec and part.source is not None
        for part in parts
    )


def read_row(trace: Trace, item: TreeSpec, columns: Sequence[Value], index: Any) -> dict[Leaf, Value]:
    """Emit ops that read the item at `index` from `columns`, and return its graph values by leaf."""
    stored_leaves = [leaf for leaf in list_leaves(item) if leaf.source is None]
    row = {leaf: trace.emit_op(lists.list_get, column, index) for leaf, column in zip(stored_leaves, columns)}
    for leaf, value in row.items():
        value.type = leaf.type  # the type of a column of lists omits their item type
    return row


class _Unflattener(ABC):
    """Builds values from tree specs. A spec that occurs twice yields one object."""

    def __init__(self) -> None:
        self._value_cache: dict[TreeSpec, Any] = {}

    def __call__(self, tree_spec: TreeSpec) -> Any:
        if tree_spec not in self._value_cache:
            self._value_cache[tree_spec] = self._build_value(tree_spec)
        return self._value_cache[tree_spec]

    @abstractmethod
    def _build_value(self, tree_spec: Any) -> Any: ...


class GraphUnflattener(_Unflattener):
    """Builds the value of a tree spec from graph values."""

    def __init__(self, trace: Trace, values: Mapping[Leaf, Value]) -> None:
        self._trace, self.values = trace, values
        super().__init__()

    def _build_value(self, tree_spec: Any) -> Any:
        if type(tree_spec) is ConstantSpec:
            return tree_spec.value
        if type(tree_spec) is Leaf:
            if tree_spec.possible_values:
                self._trace.possible_values[self.values[tree_spec]] = tree_spec.possible_values
            self._trace.block_outputs.add(self.values[tree_spec])
            return wrap_graph_value(self.values[tree_spec], tree_spec.weak)
        if type(tree_spec) is SequenceSpec:
            item = replace_constants(
                tree_spec.item, {key: ConstantSpec(self(part)) for key, part in tree_spec.objects.items()}
            )
            return SymbolicItems(item, tuple(self.values[column] for column in tree_spec.columns))
        if type(tree_spec) is UnionSpec:
            return Choice(self(tree_spec.selector), tuple(map(self, tree_spec.options)))
        parts = {key: self(part) for key, part in tree_spec.parts.items()}
        order = parts.pop(KEY_ORDER_PART, None)
        instance = compose_value(tree_spec.kind, parts)
        if order is not None:
            self._trace.key_orders.set_order(instance, order)
        if is_mutable(tree_spec.kind.cls):
            self._trace.unflattened_objects.append((tree_spec, instance, _get_parts(instance)))
        return instance


def _get_parts(value: Any) -> dict[Any, Any]:
    decomposition = decompose_value(value)
    return decomposition[1] if decomposition else {}


def reject_modified_copies(unflattened_objects: Iterable[tuple[ContainerSpec, Any, dict[Any, Any]]]) -> None:
    """Raise `ConversionError` if an unflattened copy of an aliased object was modified in place."""
    for tree_spec, instance, initial_parts in unflattened_objects:
        if tree_spec.is_copy and not has_identical_items(_get_parts(instance), initial_parts):
            raise ConversionError(
                f"A {type(instance).__name__} is changed in place after a tensor branch or loop aliased it, "
                "or put it in a list of varying length.",
                "Assign a changed copy of it, or keep such a table in one tensor.",
            )


class EagerUnflattener(_Unflattener):
    """Builds the eager value of a tree spec from the output arrays of a run."""

    def __init__(self, arrays: Mapping[Leaf, Any], replacements: Mapping[int, Any] | None = None) -> None:
        self._arrays, self._replacements = arrays, replacements or {}
        super().__init__()

    def _build_value(self, tree_spec: Any) -> Any:
        if type(tree_spec) is Leaf:
            return convert_to_eager_value(self._arrays[tree_spec], tree_spec.weak)
        if type(tree_spec) is ConstantSpec:
            return self._replacements.get(id(tree_spec.value), tree_spec.value)
        if type(tree_spec) is UnionSpec:
            return self(tree_spec.options[int(self._arrays[tree_spec.selector])])
        if type(tree_spec) is SequenceSpec:
            item_leaves = list_leaves(tree_spec.item)
            rows = zip(*(self._arrays[column].copy_items() for column in tree_spec.columns))
            objects = {**self._replacements, **{key: self(part) for key, part in tree_spec.objects.items()}}
            return [EagerUnflattener(dict(zip(item_leaves, row)), objects)(tree_spec.item) for row in rows]
        parts: dict[Any, Any] = {key: self(part) for key, part in tree_spec.parts.items()}
        if tree_spec.kind.cls is HostArray:
            return parts["tensor"].numpy()
        if tree_spec.kind.cls is SymbolicString:
            return parts["render"](*parts["args"])
        if tree_spec.kind.is_resizable and any(tree_spec.kind.keys):
            segments = (
                part if is_symbolic else [part] for part, is_symbolic in zip(parts.values(), tree_spec.kind.keys)
            )
            parts = dict(enumerate(item for segment in segments for item in segment))
        if (order := parts.pop(KEY_ORDER_PART, None)) is not None:
            parts = {key: parts[key] for key in sort_keys(order, tuple(parts))}
        return compose_value(tree_spec.kind, parts)


def convert_to_eager_value(array: Any, weak: bool) -> Any:
    """Return `array` as a Python number if `weak` is true, and otherwise as a tensor."""
    if weak:
        return array.item()
    return wrap_array(array[...])  # a NumPy scalar becomes a 0-D array
