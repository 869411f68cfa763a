"""The events of the statement tracer: one for each execution of a statement."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..ir.types import Shape, TensorType
from ..source.statements import Statement

MAX_LEAF_COUNT = 64  # of one intermediate value; outputs have no limit

ValueKind = Literal[
    "tensor",  # an eager tensor
    "graph",  # a tensor of the program being built
    "graph-list",  # a list that became part of the program
    "array",  # a NumPy array
    "number",
    "text",  # None, a string, a set: anything that is compared as printed
    "container",  # a list, tuple, dict or dataclass; its items follow as leaves of their own
    "layer",
    "callable",
    "object",
    "undefined",
]
EventRole = Literal["enter", "statement", "header", "iteration", "exit"]


class ValueInfo(NamedTuple):
    """The description of a value. The data of a tensor or an array is in the store, under `key`."""

    kind: ValueKind
    type: str
    text: str = ""  # a Python value as printed, a container's size, a layer's mode, a callable's full name
    dtype: str | None = None
    shape: Shape | None = None
    key: str | None = None  # of its data in the store
    identity: int = 0  # the same for two names of one object, within one run
    stop_gradient: bool | None = None
    declared_type: TensorType | None = None  # the type that the program gave a value that was then probed
    is_training: bool | None = None  # of a layer
    probe_id: int | None = None  # of the probe that read it

    @property
    def is_tensor(self) -> bool:
        """Whether the value is an eager tensor or a graph value."""
        return self.kind in ("tensor", "graph")

    @property
    def is_none(self) -> bool:
        """Whether the value is None."""
        return self.type == "NoneType"

    @property
    def is_in_graph(self) -> bool:
        """Whether the value is a graph value, or a list that became part of the program."""
        return self.kind in ("graph", "graph-list")


class VariableLocation(NamedTuple):
    """The storage of a variable. A read depends on the latest write to the same location."""

    scope: Literal["local", "global", "layer", "object"]
    owner: int | str  # the depth of a local's frame, a global's file, or the identity of an attribute's owner
    name: str


Leaves = tuple[tuple[str, ValueInfo], ...]  # a value and its items, by name: `pair`, `pair[0]`, `pair[1]`
ItemNumbers = tuple[tuple[int | str, float | None], ...]  # each index or key, and the item if it is a real number


class Read(NamedTuple):
    """A variable that a statement read, with its value before the statement."""

    name: str
    locations: tuple[VariableLocation, ...]  # one for each part of `self.head.scale`
    value_info: ValueInfo
    items: ItemNumbers | None = None  # of a small list, tuple or dict in an eager run


class Write(NamedTuple):
    """A variable that a statement assigned or changed in place, with its value after the statement."""

    name: str
    location: VariableLocation
    leaves: Leaves
    in_place: bool = False

    @property
    def value_info(self) -> ValueInfo:
        """The description of the whole value, which is the first leaf."""
        return self.leaves[0][1]

    @property
    def is_complete(self) -> bool:
        """Whether `leaves` has every item. After an append, only the last item of a container is recorded."""
        return len(self.leaves) < MAX_LEAF_COUNT and not (self.in_place and self.value_info.kind == "container")


class ProbeExecution(NamedTuple):
    """One execution of a probe op."""

    probe_id: int
    number: int  # unique within the run


class Event(NamedTuple):
    """One execution of a statement.

    The writes of `enter` are a function's parameters, those of `iteration` are a loop's targets, and that of `exit` is
    the returned value.
    """

    role: EventRole
    statement: Statement
    call: int
    depth: int  # the number of the model's functions on the stack below this one
    layer: str
    reads: tuple[Read, ...] = ()  # before the statement
    writes: tuple[Write, ...] = ()
    caller: Statement | None = None  # for `enter`
    graph_depth: int = 0  # the number of enclosing graph branches and loops
    data_requests: tuple[str, ...] = ()  # unsupported on graph values: "numpy", "bool", "parameter"
    raised: bool = False
    rewritten: bool = False  # the converter rewrote its function
    probe_execution: ProbeExecution | None = None  # the one that reported it, if a program ran the statement

    @property
    def enters_target(self) -> bool:
        """Whether this is the entry of the target, so that its writes are the arguments of the call."""
        return self.role == "enter" and self.depth == 0

    @property
    def exits_target(self) -> bool:
        """Whether this is the exit of the target, so that its write is the result of the call."""
        return self.role == "exit" and self.depth == 0

    @property
    def branches(self) -> tuple[tuple[int, int], ...]:
        """The enclosing branches, as in `Statement.branches`. Those of an iteration include its own loop."""
        return self.statement.branches + (((self.statement.line, 0),) if self.role == "iteration" else ())
