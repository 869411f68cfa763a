"""Construction of a program op by op, recording the source location and the layer of each op."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..base.errors import Dy2labError
from ..base.span import Span
from .frontend import Frontend
from .graph import Block, Op, Program, Value
from .types import Type


class GraphValueError(Dy2labError):
    """The error for an invalid use of a graph value: Python code read its data, or used it outside its block.

    It has a cause, a fix and a source location, like `ConversionError`.
    """

    def __init__(self, description: str, fix: str) -> None:
        super().__init__(description, fix)
        self.what, self.fix, self.where = description, fix, get_caller_span()

    def __str__(self) -> str:
        return f"{self.where}: {self.what} {self.fix}"


class _TracingState(threading.local):
    builder: GraphBuilder | None = None
    frontend = Frontend()


tracing_state = _TracingState()


@contextmanager
def activate_builder(builder: GraphBuilder | None) -> Iterator[None]:
    """Make `builder` receive this thread's ops. If `builder` is None, the ops execute eagerly."""
    outer_builder, tracing_state.builder = tracing_state.builder, builder
    try:
        yield
    finally:
        tracing_state.builder = outer_builder


@contextmanager
def activate_frontend(frontend: Frontend) -> Iterator[None]:
    """Make `frontend` the tensor library of this thread's traces."""
    outer_frontend, tracing_state.frontend = tracing_state.frontend, frontend
    try:
        yield
    finally:
        tracing_state.frontend = outer_frontend


def get_caller_span() -> Span | None:
    """Return the source location of the innermost stack frame outside dy2lab and the tensor library, or None."""
    frame, is_library_file = sys._getframe(1), tracing_state.frontend.is_library_file
    while frame is not None:
        file = frame.f_code.co_filename
        if not is_library_file(file):
            return Span(file, frame.f_lineno)
        frame = frame.f_back
    return None


class GraphBuilder:
    """The builder of one program during tracing."""

    def __init__(self, name: str) -> None:
        self.program = Program(name, Block())
        self.block = self.program.body  # the block that receives the next op
        self.layer = ""  # the path of the layer that is being traced
        self.captured_tensors: dict[str, Any] = {}  # the eager tensor of each parameter; every run reads it again
        self.member_paths: dict[int, tuple[str, Any]] = {}  # id of a layer or tensor -> its path, and a reference to it
        self.dynamic_sizes: dict[tuple[Value, int], Value] = {}  # the dynamic dimensions that have been read
        self.written_storages: set[Any] = set()  # the storages that ops of this program write to
        self._parameters: dict[int, Value] = {}
        self._defining_blocks: dict[Value, Block] = {}
        self._block_stack = [self.block]

    def create_value(self, type: Type, name: str = "") -> Value:
        """Create a value that is defined in the current block."""
        value = Value(len(self._defining_blocks), type, name)
        self._defining_blocks[value] = self.block
        return value

    def add_argument(self, type: Type, name: str = "") -> Value:
        """Add an argument to the current block. An argument of the outermost block is an input of the program."""
        value = self.create_value(type, name)
        self.block.args.append(value)
        return value

    def add_op(
        self,
        kind: str,
        inputs: list[Any],
        types: Sequence[Type],
        attrs: dict[str, Any] | None = None,
        blocks: Sequence[Block] = (),
    ) -> Op:
        """Append an op to the current block, with one output for each of `types`, and return it."""
        outputs = [self.create_value(type) for type in types]
        node = Op(kind, inputs, outputs, attrs or {}, list(blocks), get_caller_span(), self.layer)
        self.block.ops.append(node)
        return node

    @contextmanager
    def enter_block(self, block: Block | None = None) -> Iterator[Block]:
        """Make `block`, or a new block, the current one. A block that is not attached to an op is discarded."""
        outer_block, self.block = self.block, block or Block()
        self._block_stack.append(self.block)
        try:
            yield self.block
        finally:
            self._block_stack.pop()
            self.block = outer_block

    def check_divisor(self, divisor: Any) -> None:
        """Handle the division of a Python number by `divisor`, a data-dependent number. The default does nothing."""

    def call_user_code(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call user code, such as a layer's `forward`, on behalf of the API. The converter overrides this."""
        return function(*args, **kwargs)

    @property
    def nesting_depth(self) -> int:
        """The number of branches and loops that enclose the current block."""
        return len(self._block_stack) - 1

    def get_defining_block(self, value: Value) -> Block | None:
        """Return the block that defines `value`, or None if this builder did not create `value`."""
        return self._defining_blocks.get(value)

    def is_in_scope(self, value: Value) -> bool:
        """Return whether `value` is defined in the current block or in an enclosing block."""
        return self._defining_blocks.get(value) in self._block_stack

    def capture_tensor(self, tensor: Any, type: Type) -> Value:
        """Return the program parameter that represents the eager `tensor`, creating it at the first use."""
        value = self._parameters.get(id(tensor))
        if value is None:
            name = self.member_paths.get(id(tensor), (f"captured_{len(self.captured_tensors)}",))[0]
            while name in self.captured_tensors:
                name += "_"
            value = self._parameters[id(tensor)] = self.create_value(type, name)
            self._defining_blocks[value] = self.program.body
            self.captured_tensors[name] = tensor
            self.program.parameters.append(value)
        return value

    def register_layer(self, layer: Any, prefix: str = "") -> None:
        """Register the paths of the sub-layers, parameters and buffers of `layer`, under `prefix`."""
        for path, member in layer.named_members(prefix):
            self.member_paths.setdefault(id(member), (path, member))
