"""Reads the positions of the probes in a live Paddle program."""

from __future__ import annotations

from typing import Any

from ...recording.probe_layout import BlockPath, ProbeLayout, ProbeLayoutBuilder

_PROBE_NAME = "py_op.dy2lab_probe"
# The importer turns these into parameters and results.
_STRUCTURAL_NAMES = frozenset({"builtin.parameter", "builtin.shadow_output", "pd_op.fetch", "cf.yield"})
_CONTROL_FLOW_KINDS = {"pd_op.if": "if", "pd_op.while": "while"}


def read_probe_layout(program: Any) -> ProbeLayout:
    """Return the layout of `program`. The id of a probe is its site index, which its second operand holds."""
    builder = ProbeLayoutBuilder()

    def add_block(block: Any, block_path: BlockPath) -> None:
        ops = block.ops
        names = [op.name() for op in ops]
        for op, name, next_name in zip(ops, names, [*names[1:], ""]):
            if name in _STRUCTURAL_NAMES or next_name.startswith(_PROBE_NAME):  # the site index precedes its probe
                continue
            if name.startswith(_PROBE_NAME):
                site_index = int(op.operand_source(1).get_defining_op().attrs()["value"])
                builder.add_probe(site_index, block_path, op.operand_source(0).hash())
            elif name == "pd_op.data" and not block_path:
                builder.add_input(op.result(0).hash())
            else:
                blocks = list(op.blocks())
                values = [*op.results(), *(value for inner_block in blocks for value in inner_block.args())]
                op_index = builder.add_op(_CONTROL_FLOW_KINDS.get(name, name), [value.hash() for value in values])
                for block_index, inner_block in enumerate(blocks):
                    add_block(inner_block, (*block_path, (op_index, block_index)))

    add_block(program.global_block(), ())
    return builder.layout
