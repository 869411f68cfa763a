"""The views and aliases of the tensors that a program writes to. Paddle's static values never share memory."""

from __future__ import annotations

from typing import Any

from .....ir.alias_analysis import AliasAnalysis
from .....ir.graph import Block, Op, Program, Value
from .....ir.ops import OPS
from ..dataflow import get_merge_sources

_RESHAPES = ("reshape", "flatten", "contiguous")


class MemoryModel:
    """Divides the written values of `program` into roots, which own their memory, and views of a root."""

    def __init__(self, program: Program) -> None:
        self._aliases = AliasAnalysis(program)
        self.written = self._aliases.written
        self.views: dict[Value, Op] = {}  # each is computed again when it is read
        self._positions: dict[Value, int] = {}
        self._sources: dict[Value, list[Any]] = {}  # for a merge or a list, the values that it may be or contain
        self._groups: dict[Value, Any] = {}  # merges of one group select the same edge
        self._cache: dict[tuple[Value, Value], bool] = {}
        if self.written:
            self._sources = get_merge_sources(program.ops)
            self._index_block(program.body)

    def _index_block(self, block: Block) -> None:
        self._add_values(block.args, block)
        for op in block.ops:
            for inner_block in op.blocks:
                self._index_block(inner_block)
            self._add_values(op.outputs, op if op.blocks else None)
            if op.kind not in OPS or not op.outputs or op.outputs[0] not in self.written:
                continue
            if OPS[op.kind].returns_raw_value:
                self._sources[op.outputs[0]] = [value for value in op.inputs if value in self.written]
            elif OPS[op.kind].view and (op.kind not in _RESHAPES or self._is_contiguous(op.inputs[0])):
                self.views[op.outputs[0]] = op

    def _add_values(self, values: list[Value], group: Any) -> None:
        self._positions.update(dict.fromkeys(values, len(self._positions) + 1))
        self._groups.update(dict.fromkeys(values, group))

    def _is_contiguous(self, value: Any) -> bool:
        """Return whether `value` is in C order, so that a reshape of it is a view and not a copy."""
        if (op := self.views.get(value)) is None:
            return True
        if op.kind == "getitem":
            selections = [item for item in op.attrs["index"] if item is not None]
            while selections and selections[-1] in (slice(None), ...):
                selections.pop()
            has_step = any(type(item) is slice and item.step not in (None, 1) for item in selections)
            if has_step or any(type(item) is slice or item is ... for item in selections[:-1]):
                return False
        return op.kind != "transpose" and self._is_contiguous(op.inputs[0])

    def get_root(self, value: Any) -> Value:
        """Return the value that owns the memory of `value`."""
        while value in self.views:
            value = self.views[value].inputs[0]
        return value

    def find_other_names(self, root: Value, candidates: Any) -> list[Value]:
        """Return the `candidates` that a branch, a loop or a list may have made aliases of `root`."""
        others = (other for other in self._aliases.find_aliases([root]) if other is not root and other in candidates)
        return [other for other in others if self._may_alias(root, other)]

    def _may_alias(self, root: Value, other: Value) -> bool:
        if (root, other) not in self._cache:
            self._cache[root, other] = self._search_common_source(root, other)
        return self._cache[root, other]

    def _search_common_source(self, *start: Value) -> bool:
        visited, pending = set(), [start]
        while pending:
            earlier, later = sorted(map(self.get_root, pending.pop()), key=lambda value: self._positions.get(value, 0))
            if earlier is later:
                return True
            if (earlier, later) in visited or later not in self._sources:  # a new tensor aliases no earlier one
                continue
            visited.add((earlier, later))
            if self._groups[later] is not None and self._groups[later] is self._groups.get(earlier):
                pending += zip(self._sources[earlier], self._sources[later])
            else:
                pending += [(earlier, source) for source in self._sources[later]]
        return False
