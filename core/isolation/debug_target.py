"""The user's target and inputs, and the calls that are made with them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from .guards import GuardChange


class Arguments(NamedTuple):
    """The positional and keyword arguments of one call."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class LiveState(NamedTuple):
    """The differences between the current state of a wrapped function and the state in which it was converted."""

    changes: tuple[GuardChange, ...]  # since the program of this call was built
    overwritten: tuple[GuardChange, ...]  # the variables in which a conversion has left a graph value
    builds_program: bool
    # The engine's context for a run in a worker. It receives the debug target, the calls, and whether they are eager.
    prepare_run: Callable[[DebugTarget, Sequence[Call], bool], AbstractContextManager[None]]


@dataclass(frozen=True, eq=False)
class OutputGradients:
    """The gradients that the user's backward pass gave to the outputs of one call."""

    arrays: Mapping[str, np.ndarray | None]  # by leaf path; None selects a random one, and a missing leaf gets none


@dataclass
class DebugTarget:
    """The user's target, inputs and input spec. A run gets a copy."""

    target: Any  # a function, a layer or a bound method
    inputs: list[Arguments]
    spec: Any
    layers: dict[str, Any]  # the outermost reachable layers, by name; the target's own layer has the name ""
    build_options: dict[str, Any] = field(default_factory=dict)  # further arguments of `to_static`
    # The user's function that receives the predictor's `Config`. Like the target, it is not pickled for a fork.
    configure_predictor: Callable[[Any], object] | None = None
    live_state: LiveState | None = None  # if the target is a wrapped function, in the middle of the user's call


class Call(NamedTuple):
    """One call of the target: the index of its input, and the modifications of that input."""

    input_index: int  # an index into `DebugTarget.inputs`
    is_generated: bool = False  # dy2lab added the call, which gets a copy of that input
    shapes: tuple[tuple[int, ...] | None, ...] = ()  # other shapes for that input's leaves
    scale: float = 1.0  # a factor for that input's floating-point leaves
    requires_grad: bool = False  # clear `stop_gradient` on those leaves
    reconverts: bool = False  # convert again first, as Paddle does for a new input shape or after `eval()`
    converts_target: bool = True  # if False, only what the user has wrapped with `to_static` runs statically
    output_gradients: OutputGradients | None = None  # by default, every output gets a random gradient
    reverted_changes: tuple[int, ...] = ()  # indices into `LiveState.changes`; conversion reads their old values

    @property
    def shapes_text(self) -> str:
        """The `shapes`, formatted for a message."""
        return ", ".join(str(list(shape)) for shape in self.shapes if shape is not None)
