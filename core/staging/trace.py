"""The state of one trace, and the emission of the control-flow and list ops that only the converter creates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import TYPE_CHECKING, Any

from ..ir.builder import GraphBuilder, tracing_state
from ..ir.graph import Block, Value
from ..ir.ops import OpDef, Operand
from ..ir.types import Type
from ..tensor.dispatch import resolve_graph_value
from ..tensor.promotion import create_graph_number
from ..tensor.tensor import Tensor
from .merging.key_order import KeyOrders
from .merging.snapshot import Slot, Snapshot

if TYPE_CHECKING:
    from ..transform.pipeline import ConvertedCode
    from .merging.tree_spec import ContainerSpec


@dataclass(eq=False)
class TryAttempt:
    """The state of one tracing attempt of a `try` statement."""

    get_caught_types: Callable[[], tuple[Any, ...]]
    depth: int  # the number of enclosing branches and loops at its start
    decisions: dict[int, bool]  # by index, its conditions whose value an enclosing `if` op has fixed
    start: int  # the index of its first op in the block
    conditions: list[Tensor] = field(default_factory=list)  # the conditions of its branches traced so far


class Trace(GraphBuilder):
    """The graph builder for converted code, with the state that its runtime operators share."""

    def __init__(self, name: str, call: Callable[..., Any], max_recursion_depth: int, rewrites_operators: bool) -> None:
        super().__init__(name)
        self._call = call
        self.rewrites_operators = rewrites_operators  # whether the Operators pass runs
        self.converted: dict[ConvertedCode, FunctionType] = {}  # in the order of their first calls
        self.possible_values: dict[Any, frozenset[Any]] = {}  # the possible values of each enumerable graph number
        self.regions: list[Snapshot] = []  # the state before each branch or loop that is being traced
        self.try_attempts: list[TryAttempt] = []
        self.unflattened_objects: list[
            tuple[ContainerSpec, Any, dict[Any, Any]]
        ] = []  # mutable objects and their initial contents
        self.attributes_read: set[tuple[str, int]] = set()  # the name, and the id of the value
        self.block_outputs: set[Value] = set()  # outputs of `if` and `while` ops, which may alias several tensors
        self.overconsumed_iterators: dict[
            int, Any
        ] = {}  # by id, iterators that tracing advanced further than a run may
        self.input_arguments: dict[Any, tuple[int, Any]] = {}  # each input's index and argument in this call
        self.identities: dict[tuple[int, int], bool] = {}  # by pair of input indices, the result of `is`
        self.merged_slots: set[Slot] = set()  # the slots that a branch or loop assigned
        self.return_cells: dict[int, Any] = {}  # by id, the cells of the variables that hold an early `return`
        self.return_values: list[Value] = []  # their merges in the active calls; a path that sets one executes no more
        self.key_orders = KeyOrders()
        self.max_recursion_depth = max_recursion_depth
        self.active_call_depths: dict[Any, list[int]] = defaultdict(
            list
        )  # by code id, `len(regions)` at each active call
        self.recursive_call_count = 0

    def call_user_code(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Return `function(*args, **kwargs)`, converting `function` if it is user code."""
        return self._call(function, *args, **kwargs)

    def check_divisor(self, divisor: Any) -> None:
        """Trace a test for `divisor == 0` if an enclosing `try` catches `ZeroDivisionError`."""
        from .regions import raise_if_handled  # `regions` imports this module

        raise_if_handled(ZeroDivisionError("division by zero"), lambda: divisor == 0)

    def compare_input_identity(self, left: Tensor, right: Tensor) -> bool | None:
        """Return whether the inputs `left` and `right` are one tensor, and record a guard; None for non-inputs."""
        if left.graph_value not in self.input_arguments or right.graph_value not in self.input_arguments:
            return None
        (first, tensor), (second, other) = (
            self.input_arguments[left.graph_value],
            self.input_arguments[right.graph_value],
        )
        return self.identities.setdefault((first, second), tensor is other and isinstance(tensor, Tensor))

    def get_graph_value(self, item: Any) -> Value:
        """Return the graph value of `item`, a tensor, a Python number or a graph value."""
        return (
            item
            if type(item) is Value
            else resolve_graph_value(item if isinstance(item, Tensor) else create_graph_number(item), self)
        )

    def emit_op(self, op: OpDef, *args: Any) -> Any:
        """Add `op`, whose `args` may be raw graph values such as lists, and return its output or None."""
        inputs: list[Value] = []
        attrs, infer_arguments = {}, []
        for name, arg in zip(op.params, args):
            if isinstance(arg, (Value, Tensor)):
                inputs.append(self.get_graph_value(arg))
                arg = inputs[-1].type
            elif type(arg) is list:
                attrs[name] = tuple(Operand(len(inputs) + index) for index in range(len(arg)))
                inputs += arg
            else:
                attrs[name] = arg
            infer_arguments.append(arg)
        node = self.add_op(op.name, inputs, () if op.effect else (op.infer_type(*infer_arguments),), attrs)
        return node.outputs[0] if node.outputs else None

    def add_if(self, condition: Tensor, blocks: Sequence[Block], types: Sequence[Type] = ()) -> list[Value]:
        """Add an `if` op with the two `blocks`, and return its outputs, which have the given `types`."""
        return self.add_op("if", [self.get_graph_value(condition)], types, blocks=blocks).outputs

    def add_while(self, condition: Tensor, initial: Sequence[Value], body: Block) -> list[Value]:
        """Add a `while` op whose loop variables start as `initial`, and return their final values."""
        types = [argument.type for argument in body.args]
        return self.add_op("while", [self.get_graph_value(condition), *initial], types, blocks=[body]).outputs

    def inline_block(self, block: Block) -> None:
        """Append the ops of `block` to the current block."""
        self.block.ops += block.ops
        for op in block.ops:
            self._defining_blocks.update(dict.fromkeys(op.outputs, self.block))


def get_current_trace() -> Trace | None:
    """Return the active trace, or None if converted code runs eagerly, as a closure can after conversion."""
    builder = tracing_state.builder
    return builder if isinstance(builder, Trace) else None


def require_trace() -> Trace:
    """Return the active trace, which must exist."""
    trace = get_current_trace()
    assert trace is not None, "graph values require an active trace"
    return trace
