"""The interface through which the statement tracer inspects the values and the code of an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..base.references import LAYER_TABLE_NAMES
from ..base.span import Span
from .events import ValueInfo, ValueKind
from .probe_layout import ProbeLayout


class ObservableFramework(ABC):
    """The part of an engine that recording uses."""

    @abstractmethod
    def classify_type(self, cls: type) -> ValueKind | None:
        """Return the kind of the instances of `cls`, or None if it is not a class of the framework."""

    def is_partly_in_graph(self, container: Any) -> bool:
        """Return whether the items of the list or dict `container` are known only at run time."""
        return False

    @abstractmethod
    def inspect_tensor(self, value: Any) -> ValueInfo:
        """Return the description of an eager tensor or a graph value, without its data."""

    @abstractmethod
    def get_host_array(self, tensor: Any) -> np.ndarray | None:
        """Return the data of an eager `tensor`, without a copy if possible, or None if it has no dense data."""

    def split_sparse(self, tensor: Any) -> dict[str, Any]:
        """Return the dense tensors that store a sparse `tensor`, by name. The result is empty for a dense one."""
        return {}

    def get_inplace_version(self, tensor: Any) -> int:
        """Return a counter that each in-place write to `tensor` increments."""
        return tensor.inplace_version

    @abstractmethod
    def is_memory_shared(self, one: Any, other: Any) -> bool:
        """Return whether two eager tensors are views of the same memory."""

    def get_member(self, layer: Any, name: str) -> Any:
        """Return the parameter, buffer or sub-layer `name` of `layer`, or None."""
        for table in LAYER_TABLE_NAMES:
            if name in (members := vars(layer).get(table, ())):
                return members[name]
        return None

    def describe_mode(self, layer: Any) -> str:
        """Return "train mode" or "eval mode", with the number of sub-layers of `layer` that are in the other mode."""
        pending, modes = [layer], []
        while pending:
            state = vars(pending.pop())
            modes.append(state.get("training", True))
            pending += filter(lambda inner: inner is not None, state.get("_sub_layers", {}).values())
        layer_mode = "train" if modes[0] else "eval"
        other_mode_count = modes.count(not modes[0])
        exceptions = f", except for {other_mode_count} of its sub-layers" if other_mode_count else ""
        return f"{layer_mode} mode{exceptions}"

    @abstractmethod
    def is_converted(self, code: CodeType) -> bool:
        """Return whether the converter generated `code`."""

    @abstractmethod
    def is_helper(self, code: CodeType) -> bool:
        """Return whether `code` is a generated function for a branch, a loop body or a condition."""

    @abstractmethod
    def is_loop_body(self, code: CodeType) -> bool:
        """Return whether `code` is a generated function for a loop body."""

    def is_applying_decorator(self, frame: FrameType) -> bool:
        """Return whether the current line of the converted `frame` applies a decorator of its function."""
        return False

    @abstractmethod
    def is_return_variable(self, name: str) -> bool:
        """Return whether `name` is the variable that the converter assigns in place of an early `return`."""

    @abstractmethod
    def get_source_location(self, code: CodeType, line: int) -> Span | None:
        """Return the original location of `line` in the converted `code`, or None if the line was generated."""

    @abstractmethod
    def get_data_request(self, code: CodeType) -> str | None:
        """Return "numpy", "item" or "bool" if `code` reads a graph value's data, and "parameter" if it creates one."""

    @abstractmethod
    def get_graph_depth(self) -> int:
        """Return the number of graph branches and loops that enclose the current block."""

    @abstractmethod
    def get_current_block(self) -> object:
        """Return the block that receives the next op, or None if ops run eagerly."""

    def count_ops(self, block: Any) -> int:
        """Return the number of ops in `block`, which `get_current_block` returned."""
        return len(block.ops)

    @abstractmethod
    def can_probe(self, value: Any) -> bool:
        """Return whether `add_probe` supports `value`."""

    @abstractmethod
    def add_probe(self, value: Any, callback: Callable[..., None]) -> int | None:
        """Add an op that calls `callback` with the data of `value`, or without arguments if `value` is None.

        Return its id in `list_probe_layouts`, or None if ops run eagerly.
        """

    def list_probe_layouts(self) -> list[ProbeLayout]:
        """Return the positions of the probes in each program that this session has built."""
        return []

    def add_gradient_hook(self, value: Any, callback: Callable[[np.ndarray], None]) -> Any:
        """Return a copy of `value` that calls `callback` with its gradient."""
        raise NotImplementedError
