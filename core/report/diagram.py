"""The nodes, edges and nested groups of programs, which both the DOT text and the Graph tab draw.

Parameters and constants have no node. They are listed as operands of the ops that read them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..ir.graph import Block, Op, Program, Value
from ..ir.printer import format_attribute
from .model import Status, Step

SEVERITY: dict[Status, int] = {"same": 0, "rounding": 1, "static-only": 2, "dygraph-only": 2, "differs": 3}
CONSTANT_KINDS = frozenset({"constant", "full", "full_int_array", "assign_value"})
_OPERAND_ATTRIBUTES = ("x", "y")
BLOCK_NAMES = {"if": ("then", "else"), "while": ("body",)}
MAX_CHILD_COUNT = 60  # a longer group is split into chunks, since layout time is superlinear in the node count
MAX_CHUNK_COUNT = 25


@dataclass(eq=False, slots=True)
class Node:
    """An op, a program input or output, or the entry or exit of a control-flow op."""

    id: int
    role: Literal["input", "output", "op", "control"]
    label: str
    caption: str = ""
    op: Op | None = None
    operands: list[str] = field(default_factory=list)
    results: Sequence[Value] = ()
    scalars: list[float] = field(default_factory=list)  # the constant numbers among its operands
    step: Step | None = None  # the most severe step of the op's statement: see node_steps.py
    is_first_mismatch: bool = False  # the step's mismatch starts here, and not at the statement's last op


@dataclass(eq=False, slots=True)
class Group:
    """A foldable set of nodes: a program, a layer call, a control-flow op, a block, or a chunk (role "run")."""

    role: Literal["program", "layer", "control", "block", "run"]
    label: str
    children: list[Node | Group] = field(default_factory=list)

    def iterate_nodes(self) -> Iterator[Node]:
        """Yield the nodes of this group and of its nested groups, in program order."""
        for child in self.children:
            if isinstance(child, Node):
                yield child
            else:
                yield from child.iterate_nodes()


class Edge(NamedTuple):
    """A data or control-flow edge between two node ids."""

    source: int
    target: int
    label: str  # the value's dtype and shape; empty on a control-flow edge


@dataclass(frozen=True)
class Diagram:
    """The group tree, nodes and edges of one or more programs."""

    root: Group
    nodes: list[Node]  # by id, in program order
    edges: list[Edge]


def build_diagram(programs: Sequence[Program]) -> Diagram:
    """Return the diagram of `programs`, whose nodes have no steps."""
    builder = _DiagramBuilder()
    if len(programs) == 1:
        root = builder.add_program(programs[0], programs[0].name)
    else:  # programs for several signatures share a name
        labelled = [(program, f"program {number}: {program.name}") for number, program in enumerate(programs, 1)]
        root = Group("program", "", [builder.add_program(program, label) for program, label in labelled])
    _simplify_group(root)
    return Diagram(root, builder.nodes, builder.edges)


def get_short_kind(op: Op) -> str:
    """Return the kind of `op` without its dialect prefix."""
    return op.kind.removeprefix("pd_op.").removeprefix("builtin.")


def _unwrap_scalar(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else value


def _format_constant(value: Any) -> str:
    """Format `value` with float32 precision, so that 0.1 is not shown as 0.10000000149."""
    value = _unwrap_scalar(value)
    return f"{value:.7g}" if isinstance(value, float) else format_attribute(value)


class _DiagramBuilder:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []
        self.producers: dict[Value, Node] = {}
        self.constants: dict[Value, Any] = {}

    def add_program(self, program: Program, title: str) -> Group:
        group = Group("program", title)
        for value in program.body.args:
            group.children.append(self.add_node("input", value.name or "input", results=[value]))
        self.add_block(program.body, group, "")
        for index, value in enumerate(program.body.results):
            label = "output" if len(program.body.results) == 1 else f"output {index}"
            group.children.append(self.add_node("output", label, operands=[value]))
        return group

    def add_block(self, block: Block, group: Group, layer: str) -> None:
        """Add the ops of `block` to `group`. Consecutive ops of one layer form a group, so each layer call has one."""
        open_layers = [(layer, group)]
        for op in block.ops:
            if get_short_kind(op) in CONSTANT_KINDS and len(op.outputs) == 1 and not any(op.inputs):
                self.constants[op.outputs[0]] = op.attrs.get("value", op.attrs.get("values", ...))
                continue
            while len(open_layers) > 1 and not _is_within_layer(op.layer, open_layers[-1][0]):
                open_layers.pop()
            path, parent = open_layers[-1]
            if op.layer != path and _is_within_layer(op.layer, path):
                for name in op.layer[len(path) :].lstrip(".").split("."):
                    path = f"{path}.{name}" if path else name
                    layer_group = Group("layer", path)
                    parent.children.append(layer_group)
                    open_layers.append((path, layer_group))
                    parent = layer_group
            child = (
                self.add_control_op(op)
                if op.blocks
                else self.add_node("op", get_short_kind(op), op, op.inputs, op.outputs)
            )
            parent.children.append(child)

    def add_control_op(self, op: Op) -> Group:
        """Return a group with an entry node for the operands, the blocks, and an exit node for the yielded values."""
        kind = get_short_kind(op)
        entry_node = self.add_node(
            "control", kind, op, op.inputs, [value for block in op.blocks for value in block.args]
        )
        group = Group("control", f"{kind}, line {op.span.line}" if op.span else kind, [entry_node])
        names = BLOCK_NAMES.get(kind, ())
        for index, block in enumerate(op.blocks):
            block_group = Group("block", names[index] if index < len(names) else f"block {index}")
            self.add_block(block, block_group, op.layer)
            if block_group.children:
                group.children.append(block_group)
                if not block.args:
                    self.edges.append(Edge(entry_node.id, next(block_group.iterate_nodes()).id, ""))
        yielded_values = [value for block in op.blocks for value in block.results]
        exit_node = self.add_node("control", f"end {kind}", op, yielded_values, op.outputs)
        yield_producers = {self.producers.get(value) for value in yielded_values}
        last_nodes = [
            [*block_group.iterate_nodes()][-1] for block_group in group.children if isinstance(block_group, Group)
        ]
        self.edges += [
            Edge(last_node.id, exit_node.id, "") for last_node in last_nodes if last_node not in yield_producers
        ]
        group.children.append(exit_node)
        if kind == "while":
            self.edges.append(Edge(exit_node.id, entry_node.id, ""))
        elif len(group.children) < 2 + len(op.blocks):
            self.edges.append(Edge(entry_node.id, exit_node.id, ""))  # the path through an empty branch
        return group

    def add_node(
        self,
        role: Literal["input", "output", "op", "control"],
        label: str,
        op: Op | None = None,
        operands: Sequence[Value | None] = (),
        results: Sequence[Value] = (),
    ) -> Node:
        node = Node(len(self.nodes), role, label, op=op, results=results)
        self.nodes.append(node)
        constants = []
        for value in operands:
            if value is None:
                continue
            type_text = str(value.type)
            if value in self.constants:
                constants.append(self.constants[value])
                node.operands.append(f"{_format_constant(constants[-1])}: {type_text}")
                continue
            node.operands.append(f"{value}: {type_text}")
            if value in self.producers:
                self.edges.append(Edge(self.producers[value].id, node.id, type_text))
        if op is not None:  # the built-in engine stores a Python operand as an attribute
            attributes = (_unwrap_scalar(op.attrs.get(name)) for name in _OPERAND_ATTRIBUTES)
            constants += [value for value in attributes if isinstance(value, int | float)]
        node.caption = ", ".join(text for text in map(_format_constant, constants) if text != "[]")
        if op is not None and label.rstrip("_") == "scale" and op.attrs.get("bias"):  # Paddle's op for `x + 1`
            node.caption += f", bias {_format_constant(op.attrs['bias'])}"
            constants = [*(factor for factor in constants if factor != 1), op.attrs["bias"]]
        node.scalars = [float(number) for number in map(_unwrap_scalar, constants) if isinstance(number, int | float)]
        for value in results:
            self.producers[value] = node
        return node


def _is_within_layer(layer: str, outer_layer: str) -> bool:
    return not outer_layer or layer == outer_layer or layer.startswith(outer_layer + ".")


def _simplify_group(group: Group) -> None:
    """Replace each layer group that has one child with that child, and split long groups into chunks."""
    for index, child in enumerate(group.children):
        while isinstance(child, Group) and child.role == "layer" and len(child.children) == 1:
            layer, child = child.label, child.children[0]
            if isinstance(child, Node):
                child.caption = layer
        group.children[index] = child
        if isinstance(child, Group):
            _simplify_group(child)
    group.children = _split_into_chunks(group.children, 1)


def _split_into_chunks(children: list[Node | Group], first_number: int) -> list[Node | Group]:
    if len(children) <= MAX_CHILD_COUNT:
        return children
    chunk_size = max(MAX_CHUNK_COUNT, math.ceil(len(children) / MAX_CHUNK_COUNT))
    chunks: list[Node | Group] = []
    for start in range(0, len(children), chunk_size):
        chunk = children[start : start + chunk_size]
        label = f"{first_number + start} to {first_number + start + len(chunk) - 1}"
        chunks.append(
            Group("run", label, _split_into_chunks(chunk, first_number + start)) if len(chunk) > 1 else chunk[0]
        )
    return chunks
