"""Lists that are only appended to, as Paddle's tensor arrays. Unlike a dense list, an append then copies one item."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import paddle

from .....ir.graph import Block, Op, Program, Value
from .....ir.types import ListType, TensorType
from ..static_graph import convert_to_index


def _append_item(item_type: TensorType, array: Any, item: Any) -> Any:
    paddle.tensor.array_write(item, paddle.tensor.array_length(array), array)
    return array


def _read_item(item_type: TensorType, array: Any, index: Any) -> Any:
    index = convert_to_index(index).reshape([1])
    return paddle.tensor.array_read(array, paddle.where(index < 0, index + paddle.tensor.array_length(array), index))


def _join_items(array: Any, axis: int, use_stack: bool) -> Any:
    return paddle.tensor.manipulation.tensor_array_to_tensor(array, axis, use_stack)[0]


# Each takes the item type of its first operand, and then the arguments of the op.
ARRAY_LOWERINGS: dict[str, Callable[..., Any]] = {
    "list_append": _append_item,
    "list_length": lambda item_type, array: paddle.tensor.array_length(array).reshape([]),
    "list_get": _read_item,
    "list_stack": lambda item_type, array, axis: _join_items(array, axis % (len(item_type.shape) + 1), True),
    "list_concat": lambda item_type, array, axis: _join_items(array, axis % len(item_type.shape), False),
}


def find_array_values(program: Program, possibly_empty: set[Value]) -> set[Value]:
    """Return the list values that can share one mutable array with the other versions of their list.

    That holds if each version is extended or passed on at most once, in its own block, and is not read afterwards.
    """
    finder = _VersionFinder(possibly_empty)
    finder.visit_block(program.body)
    pending = list(finder.rejected)
    while pending:
        neighbors = set(finder.neighbors[pending.pop()]) - finder.rejected
        finder.rejected |= neighbors
        pending += neighbors
    return set(finder.defining_blocks) - finder.rejected


class _VersionFinder:
    def __init__(self, possibly_empty: set[Value]) -> None:
        self.defining_blocks: dict[Value, Block] = {}
        self.neighbors: dict[Value, list[Value]] = defaultdict(list)  # the previous and the next versions
        self.rejected: set[Value] = set()
        self._consumed: set[Value] = set()
        self._possibly_empty = possibly_empty

    def visit_block(self, block: Block) -> None:
        self._define_values(block.args, block)
        for op in block.ops:
            self._define_values(op.outputs, block)
            if op.kind == "while":
                self._visit_loop(op, block)
                continue
            for inner_block in op.blocks:
                self.visit_block(inner_block)
            lists = [
                value
                for value in (*op.inputs, *(v for b in op.blocks for v in b.results))
                if value in self.defining_blocks
            ]
            if op.kind == "list_append":
                self._consume_value(op.inputs[0], op.outputs[0], block)
            elif not self._consumed.isdisjoint(lists):
                self.rejected.update(lists)  # pyright: ignore[reportArgumentType]
            if not self._is_supported(op):
                self.rejected.update(value for value in (*lists, *op.outputs) if value in self.defining_blocks)

    def _define_values(self, values: list[Value], block: Block) -> None:
        self.defining_blocks.update((value, block) for value in values if isinstance(value.type, ListType))

    def _visit_loop(self, op: Op, block: Block) -> None:
        (body,) = op.blocks
        for initial, argument in zip(op.inputs[1:], body.args):
            self._consume_value(initial, argument, block)
        self.visit_block(body)
        for argument, result, output in zip(body.args, body.results[1:], op.outputs):
            self._consume_value(result, output, body)
            if output in self.defining_blocks:
                self._link_values(argument, output)

    def _consume_value(self, value: Any, next_version: Value, block: Block) -> None:
        if value in self.defining_blocks:
            if value in self._consumed or self.defining_blocks[value] is not block:
                self.rejected.add(value)
            self._consumed.add(value)
            self._link_values(value, next_version)

    def _link_values(self, first: Value, second: Value) -> None:
        self.neighbors[first].append(second)
        self.neighbors[second].append(first)

    def _is_supported(self, op: Any) -> bool:
        if op.kind == "list_new":
            return op.outputs[0].type.item is not None
        if op.kind not in ARRAY_LOWERINGS or (item_type := op.inputs[0].type.item) is None:
            return False
        if op.kind == "list_append":
            return op.inputs[1] not in self._possibly_empty
        # Paddle joins only items of one shape, and of at least one dimension.
        is_joined = op.kind in ("list_stack", "list_concat")
        return not is_joined or bool(item_type.shape and (op.kind == "list_stack" or item_type.shape[op.attrs["axis"]]))
