"""Dead code elimination: removes the ops, block results and parameters that no output or side effect depends on."""

from __future__ import annotations

from collections.abc import Container, Iterable

from .alias_analysis import AliasAnalysis
from .graph import Block, Op, Program, Value
from .ops import OPS


def prune_program(program: Program, kept_ops: Container[Op] = ()) -> set[Value]:
    """Remove the dead code from `program` in place, and return the live values. Inputs and `kept_ops` stay."""
    live_set = _LiveSet(program)
    live_set.add_values(program.body.results)
    writes = []
    for op in live_set.parent_ops:
        definition = OPS.get(op.kind)
        if op in kept_ops or (definition and (definition.effect or definition.random)):  # a draw advances a generator
            live_set.add_op(op)
        elif definition and definition.writes:
            writes.append(op)
    aliases = AliasAnalysis(program) if writes else None
    external_values = {*program.parameters, *program.body.args}
    while aliases:
        observable_values = aliases.find_aliases(live_set.values | external_values)
        observable_writes = [op for op in writes if op not in live_set.ops and op.inputs[0] in observable_values]
        if not observable_writes:
            break
        for op in observable_writes:
            live_set.add_op(op)
    _remove_dead_ops(program.body, live_set)
    program.parameters = [value for value in program.parameters if value in live_set.values]
    return live_set.values


class _LiveSet:
    def __init__(self, program: Program) -> None:
        self.values: set[Value] = set()
        self.ops: set[Op] = set()
        self.parent_ops: dict[Op, Op | None] = {}
        self._producers: dict[Value, tuple[Op, int]] = {}
        self._index_block(program.body, None)

    def _index_block(self, block: Block, parent_op: Op | None) -> None:
        for op in block.ops:
            self.parent_ops[op] = parent_op
            for group in (op.outputs, *(inner_block.args for inner_block in op.blocks)):
                self._producers.update((value, (op, index)) for index, value in enumerate(group))
            for inner_block in op.blocks:
                self._index_block(inner_block, op)

    def add_op(self, op: Op) -> None:
        """Mark `op` and everything that it depends on as live."""
        self.add_values(self._mark_op(op))

    def _mark_op(self, op: Op | None) -> list[Value | None]:
        """Mark `op` and its enclosing ops as live, and return the values that they require in order to execute."""
        required_values: list[Value | None] = []
        while op is not None and op not in self.ops:
            self.ops.add(op)
            required_values += op.inputs[:1] if op.blocks else op.inputs
            required_values += op.blocks[0].results[:1] if op.kind == "while" else ()
            op = self.parent_ops[op]
        return required_values

    def add_values(self, values: Iterable[Value | None]) -> None:
        """Mark `values` and everything that they depend on as live."""
        pending = list(values)
        while pending:
            value = pending.pop()
            if value is None or value in self.values:
                continue
            self.values.add(value)
            if value in self._producers:
                op, index = self._producers[value]
                pending += self._mark_op(op)
                if op.kind == "if":
                    pending += [block.results[index] for block in op.blocks]
                elif op.kind == "while":
                    pending += op.outputs[index], op.inputs[index + 1], op.blocks[0].results[index + 1]


def _remove_dead_ops(block: Block, live_set: _LiveSet) -> None:
    block.ops = [op for op in block.ops if op in live_set.ops]
    for op in block.ops:
        if op.blocks:
            live_indices = [index for index, value in enumerate(op.outputs) if value in live_set.values]
            op.outputs = [op.outputs[index] for index in live_indices]
            if op.kind == "while":
                op.blocks[0].args = [op.blocks[0].args[index] for index in live_indices]
                live_indices = [0, *(index + 1 for index in live_indices)]
                op.inputs = [op.inputs[index] for index in live_indices]
            for inner_block in op.blocks:
                inner_block.results = [inner_block.results[index] for index in live_indices]
                _remove_dead_ops(inner_block, live_set)
