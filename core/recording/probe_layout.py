"""The positions of probes among the model's ops, which link a probed run to the program that has no probes.

An op is identified by its index among the model's ops in pre-order, since both conversions create the same ones.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..ir.graph import Block, Op, Program, Value

BlockPath = tuple[tuple[int, int], ...]  # the op index and block index of each enclosing block, outermost first


class ValueAddress(NamedTuple):
    """A graph value: an index into the outputs and then the block arguments of an op, or into the program's inputs."""

    op_index: int | None  # None for an input
    slot: int


class ProbeSite(NamedTuple):
    """The position of one probe op."""

    op_count: int  # the number of the model's ops before it
    block_path: BlockPath
    operand: ValueAddress | None  # None if it reads a parameter, or no value


@dataclass
class ProbeLayout:
    """The model's ops in one probed program, and the site of each probe by its id."""

    op_kinds: list[str] = field(default_factory=list)
    value_counts: list[int] = field(default_factory=list)  # of each op; pruning may remove loop variables
    sites: dict[int, ProbeSite] = field(default_factory=dict)  # in pre-order
    input_count: int = 0


class ProbeLayoutBuilder:
    """Builds a `ProbeLayout` from the ops of a program in pre-order. A value is given as any unique key."""

    def __init__(self) -> None:
        self.layout = ProbeLayout()
        self._addresses: dict[Hashable, ValueAddress] = {}

    def add_input(self, value: Hashable) -> None:
        """Add the next input of the program."""
        self._addresses[value] = ValueAddress(None, self.layout.input_count)
        self.layout.input_count += 1

    def add_op(self, kind: str, values: Sequence[Hashable]) -> int:
        """Add an op of the model, whose outputs and block arguments are `values`, and return its index."""
        op_index = len(self.layout.op_kinds)
        self.layout.op_kinds.append(kind)
        self.layout.value_counts.append(len(values))
        self._addresses.update((value, ValueAddress(op_index, slot)) for slot, value in enumerate(values))
        return op_index

    def add_probe(self, probe_id: int, block_path: BlockPath, operand: Hashable) -> None:
        """Add the probe `probe_id`, which reads `operand`."""
        self.layout.sites[probe_id] = ProbeSite(len(self.layout.op_kinds), block_path, self._addresses.get(operand))


def build_probe_layout(program: Program) -> ProbeLayout:
    """Return the layout of a program of the built-in engine. The id of a probe is the `id` of its op."""
    builder = ProbeLayoutBuilder()

    def add_block(block: Block, block_path: BlockPath) -> None:
        for op in block.ops:
            if op.kind == "probe":
                builder.add_probe(id(op), block_path, next(iter(op.inputs), None))
                continue
            op_index = builder.add_op(op.kind, list_defined_values(op))
            for block_index, inner_block in enumerate(op.blocks):
                add_block(inner_block, (*block_path, (op_index, block_index)))

    for value in program.body.args:
        builder.add_input(value)
    add_block(program.body, ())
    return builder.layout


def list_defined_values(op: Op) -> list[Value]:
    """Return the values of `op` by `ValueAddress.slot`."""
    return [*op.outputs, *(value for block in op.blocks for value in block.args)]
