"""Dependence between the values of a traced program."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ....ir.graph import Block, Op, Program, Value
from ....ir.ops import OPS

# An attribute of an in-place op: the early results of its callers. No path both sets one and executes the op.
UNAFFECTED_VALUES = "unaffected_values"
HAS_VARIABLE_SIZE = "has_variable_size"  # an attribute of an opaque op: `CallType.has_variable_size`
_SIZE_OPS = ("dim", "shape")


def get_merge_sources(ops: Iterable[Op]) -> dict[Value, list[Any]]:
    """Return, for each output or argument of an `if` or `while` op, the values that flow into it, one for each edge."""
    sources: dict[Value, list[Any]] = {}
    for op in ops:
        if op.kind == "if":
            sources.update(zip(op.outputs, map(list, zip(*(block.results for block in op.blocks)))))
        elif op.kind == "while":
            edges = list(map(list, zip(op.inputs[1:], op.blocks[0].results[1:])))
            sources.update((*zip(op.outputs, edges), *zip(op.blocks[0].args, edges)))
    return sources


def find_data_dependents(
    ops: Sequence[Op],
    seeds: Iterable[Value],
    follows_conditions: bool = True,
    is_followed: Callable[[Value], bool] = bool,
) -> set[Value]:
    """Return `seeds` and the values of `ops` that depend on their data. A read of a shape is no dependence.

    The search passes only through values that satisfy `is_followed`.
    """
    users: dict[Any, list[Any]] = {}

    def add_edges(sources: Iterable[Any], targets: Sequence[Any]) -> None:
        for source in sources:
            users.setdefault(source, []).extend(targets)

    for merged_value, sources in get_merge_sources(ops).items():
        add_edges(sources, [merged_value])
    views = {op.outputs[0]: op.inputs[0] for op in ops if op.kind in OPS and OPS[op.kind].view}
    for op in ops:
        if op.blocks:
            conditions = [op.inputs[0], *(op.blocks[0].results[:1] if op.kind == "while" else ())]
            targets = [*op.outputs, *(write.inputs[0] for write in list_writes(op.blocks))]
            add_edges(conditions if follows_conditions else (), targets)
        elif is_write(op):
            targets = [op.inputs[0]]
            while targets[-1] in views:
                targets.append(views[targets[-1]])  # pyright: ignore[reportArgumentType]
            add_edges(op.inputs[1:], targets)
        elif op.kind not in _SIZE_OPS:
            add_edges(op.inputs, op.outputs)
    dependents, pending = set(), list(seeds)
    while pending:
        if (value := pending.pop()) not in dependents and is_followed(value):
            dependents.add(value)
            pending += users.get(value, ())
    return dependents


def find_possibly_empty_values(program: Program) -> set[Value]:
    """Return the tensors that may have no elements, if no input of two or more dimensions is empty."""
    ops = program.ops
    size_sources = {op.outputs[0]: op.inputs[0] for op in ops if op.kind == "dim"}
    values = {value for value in program.body.args if len(_get_shape(value)) == 1} | set(program.parameters)
    values |= {value for op in ops for value in op.outputs if 0 in _get_shape(value)}
    while True:
        values = find_data_dependents(ops, values, False, lambda value: not all(_get_shape(value)))
        positive_sizes = {size for size, source in size_sources.items() if source not in values}
        outputs = (value for op in ops if _may_shrink(op, positive_sizes) for value in op.outputs)
        if not (new_values := {value for value in outputs if not all(_get_shape(value))} - values):
            return values
        values |= new_values


def _get_shape(value: Value) -> tuple[int | None, ...]:
    return getattr(value.type, "shape", (None,))


def _may_shrink(op: Op, positive_sizes: set[Value]) -> bool:
    """Return whether a dynamic dimension of a result of `op` may be 0 although its operands are not empty."""
    if op.kind == "getitem":
        items, shape = (
            [item for item in op.attrs["index"] if item is None or item is ... or type(item) is slice],
            _get_shape(op.outputs[0]),
        )
        ellipsis = items.index(...) if ... in items else len(items)
        pairs = (*zip(items[:ellipsis], shape), *zip(items[:ellipsis:-1], shape[::-1]))
        return any(size is None and item != slice(None) for item, size in pairs)
    if op.kind == "split":
        return len(op.inputs) > 1 or -1 in np.ravel(op.attrs["num_or_sections"])
    if op.attrs.get(HAS_VARIABLE_SIZE):
        sizes = [value for value in op.inputs if value and not _get_shape(value)]
        return not (sizes and positive_sizes.issuperset(sizes) and len(_get_shape(op.outputs[0])) > 1)
    return op.kind in ("index", "full", "arange", "list_get", "list_concat")


def is_write(op: Op) -> bool:
    """Return whether `op` modifies its first operand in place."""
    return op.kind in OPS and OPS[op.kind].writes


def list_writes(blocks: Iterable[Block]) -> list[Op]:
    """Return the in-place ops of `blocks` and of their nested blocks."""
    return [op for block in blocks for op in block.walk_ops() if is_write(op)]


def number_values(block: Block, numbers: dict[Any, int], keys: dict[Any, int]) -> None:
    """Give each value of `block` a number in `numbers`. Values that are the same expression get the same number."""

    def get_number(key: Any) -> int:
        return keys.setdefault(key, len(keys))

    def read_numbers(values: Iterable[Any]) -> tuple[int, ...]:
        return tuple(numbers[value] if value in numbers else get_number(value) for value in values)

    numbers.update(
        (argument, get_number(("argument", index, argument.type))) for index, argument in enumerate(block.args)
    )
    for op in block.ops:
        for inner_block in op.blocks:
            number_values(inner_block, numbers, keys)
        block_results = (read_numbers(inner_block.results) for inner_block in op.blocks)
        key = op.kind, repr(op.attrs), read_numbers(op.inputs), *block_results
        numbers.update((output, get_number((key, index))) for index, output in enumerate(op.outputs))
