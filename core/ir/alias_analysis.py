"""Alias analysis of built-in programs. Paddle programs never write to memory, so they have no aliases."""

from __future__ import annotations

from collections.abc import Iterable

from .graph import Program, Value
from .ops import OPS


class AliasAnalysis:
    """The alias sets of a program: two values that may share memory on any path are in the same set."""

    def __init__(self, program: Program) -> None:
        self._alias_sets: dict[Value, list[Value]] = {}
        write_targets = []
        for op in program.body.walk_ops() if program.dialect == "builtin" else ():
            if op.kind == "if":
                for aliased_values in zip(op.outputs, *(block.results for block in op.blocks)):
                    self._merge_sets(aliased_values)
            elif op.kind == "while":
                for aliased_values in zip(op.outputs, op.inputs[1:], op.blocks[0].args, op.blocks[0].results[1:]):
                    self._merge_sets(aliased_values)
            elif op.kind not in OPS:  # an opaque call of Paddle returns new tensors
                continue
            elif OPS[op.kind].writes:
                write_targets.append(op.inputs[0])
            elif OPS[op.kind].returns_raw_value:
                self._merge_sets([*op.inputs, *op.outputs])  # a list references its items and does not copy them
            elif OPS[op.kind].view:
                self._merge_sets([*op.inputs[:1], *op.outputs])
        self.written = self.find_aliases(write_targets)

    def find_aliases(self, values: Iterable[Value | None]) -> set[Value]:
        """Return `values` and every value that may share memory with one of them."""
        aliases: set[Value] = set()
        for value in values:
            if value is not None and value not in aliases:
                aliases.update(self._alias_sets.get(value, (value,)))
        return aliases

    def _merge_sets(self, values: Iterable[Value | None]) -> None:
        alias_sets = [self._alias_sets.setdefault(value, [value]) for value in values if value is not None]
        largest_set = max(alias_sets, key=len, default=[])
        for alias_set in alias_sets:
            if self._alias_sets[alias_set[0]] is not largest_set:
                largest_set += alias_set
                self._alias_sets.update(dict.fromkeys(alias_set, largest_set))
