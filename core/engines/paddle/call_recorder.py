"""Records one of the user's own calls, and its part of the user's backward passes, in the user's process.

Nothing here creates a tensor: that would advance Paddle's name counter, and `paddle.save` writes those names.
"""

from __future__ import annotations

import gc
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import paddle

from ...isolation.debug_target import DebugTarget, OutputGradients
from ...isolation.object_graph import ObjectGraph
from ...isolation.signature import get_named_arguments
from ...isolation.tree_utils import iter_named_leaves
from ...recording.events import Leaves
from ...recording.observer import Observer
from ...recording.run import CallResult, Run
from ...recording.store import Store, StoreWriter
from ..argument_items import ArgumentItems
from ..live_calls import RecordedCall
from ..state import StateRecorder
from . import tensors
from .framework import PaddleFramework
from .lost_gradients import DiscardMonitor, SecondDerivativeMonitor

_MAX_MEMORY_BYTES = 1 << 20  # the values move to a temporary file above this size


class _CopyingFramework(PaddleFramework):
    def get_host_array(self, tensor: Any) -> np.ndarray | None:
        return tensors.copy_to_host(tensor)


class CallRecorder:
    """The `CallRecording` of Paddle. It is created just before the call."""

    def __init__(self, debug_target: DebugTarget, store: Store) -> None:
        self._debug_target, (self._arguments,) = debug_target, debug_target.inputs
        store.keep_open(file := tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES))
        framework, writer = _CopyingFramework(), StoreWriter(file, lambda entry: store.add_entry(entry, file), 0)
        self._observer, object_graph = Observer(framework, writer), ObjectGraph({"self": debug_target.target})
        self._state = StateRecorder(debug_target, object_graph, framework, self._observer, writer, grad=False)
        self._state.begin_call(self._arguments)
        named_arguments = get_named_arguments(debug_target.target, self._arguments)
        self._items = ArgumentItems(named_arguments, self._observer)
        self._argument_tensors = {
            id(leaf): (name, leaf)
            for parameter_name, argument in named_arguments.items()
            for name, leaf in iter_named_leaves(parameter_name, argument)
            if _requires_gradient(leaf)
        }
        self._trainable = list(self._iter_trainable_tensors(object_graph))
        self._random_state = pickle.dumps(paddle.get_rng_state())
        self._is_training = debug_target.target._is_train_mode()
        self._drew_random_numbers = False
        self._discards = DiscardMonitor(self._trainable)
        self._second_derivatives: SecondDerivativeMonitor | None = None
        self._result: CallResult | None = None
        self._output_gradients: dict[str, np.ndarray] = {}
        self._gradients: dict[str, np.ndarray] = {}
        self._cut_outputs: list[str] = []  # those without a gradient, in a call that computes gradients
        self._output_hooks: weakref.WeakSet[Any] = weakref.WeakSet()  # each lives as long as the graph of its output
        self._hook_handles: list[Any] = []
        self._is_finished = False

    def _iter_trainable_tensors(self, object_graph: ObjectGraph) -> Iterator[tuple[str, Any]]:
        """Yield the tensors whose gradients `GradientRecorder` records in the eager run, with the same names."""
        trainable = dict(self._argument_tensors)
        for prefix, layer in self._debug_target.layers.items():
            trainable |= {id(tensor): (name, tensor) for name, tensor in layer.named_parameters(prefix=prefix)}
        for name, tensor in object_graph.find_instances(paddle.Tensor):
            if tensor.is_leaf:
                trainable.setdefault(id(tensor), (name, tensor))
        return ((name, tensor) for name, tensor in trainable.values() if _requires_gradient(tensor))

    @property
    def is_pending(self) -> bool:
        """Whether the user's code can still run a backward pass or an update that belongs to the call."""
        is_undecided = any(monitor and monitor.is_undecided for monitor in (self._discards, self._second_derivatives))
        return is_undecided or (bool(self._output_hooks) and not self._output_gradients)

    def record_output(self, output: Any, has_run_program: bool) -> None:
        """Record `output` and the state after the call, and add the hooks that record gradients."""
        self._discards.end_call()
        self._drew_random_numbers = pickle.dumps(paddle.get_rng_state()) != self._random_state
        leaves = list(iter_named_leaves("", output))
        if any(isinstance(leaf, Iterator) for _, leaf in leaves):
            return  # to capture it would consume it, so a worker repeats the call
        outputs = self._observer.capture_output("output", output)
        self._result = CallResult(0, outputs, state=self._state.end_call() + self._items.record_changes())
        if not paddle.is_grad_enabled():
            return
        visited_ids = set()
        for name, leaf in leaves:
            if _requires_gradient(leaf) and not leaf.is_sparse() and id(leaf) not in visited_ids:
                visited_ids.add(id(leaf))
                hook = self._create_hook(self._output_gradients, name, leaf.shape)
                self._output_hooks.add(hook)
                leaf.register_hook(hook)  # its handle would keep the graph alive
            elif _is_differentiable(leaf) and leaf.stop_gradient and self._is_training:
                self._cut_outputs.append(name)
        if self._output_hooks and has_run_program:
            self._second_derivatives = SecondDerivativeMonitor()
        for name, tensor in self._trainable if self._output_hooks else ():
            if not tensor.stop_gradient:
                self._hook_handles.append(tensor.register_hook(self._create_hook(self._gradients, name, tensor.shape)))

    def _create_hook(self, sums: dict[str, np.ndarray], name: str, shape: list[int]) -> Callable[[Any], None]:
        reference = weakref.WeakMethod(self._add_gradient)  # the hook of an output is never removed

        def record_gradient(gradient: Any) -> None:
            if gradient is not None and (add_gradient := reference()):
                add_gradient(sums, name, shape, gradient)

        return record_gradient

    def _add_gradient(self, sums: dict[str, np.ndarray], name: str, shape: list[int], gradient: Any) -> None:
        is_output = sums is self._output_gradients
        if self._is_finished or not (is_output or self._output_gradients):  # that backward pass is another call's
            return
        if (array := tensors.copy_gradient_to_host(gradient, shape)) is not None:
            sums[name] = np.asarray(sums[name] + array) if name in sums else array
            if is_output and self._second_derivatives:
                self._second_derivatives.record_output_gradient()

    def finish(self) -> RecordedCall:
        """Remove the hooks, and return the recording."""
        self._is_finished = True
        faults = [monitor.finish() for monitor in (self._discards, self._second_derivatives) if monitor]
        while self._hook_handles:
            self._hook_handles.pop().remove()
        arrays: dict[str, np.ndarray | None] = dict.fromkeys(self._cut_outputs if self._trainable else ())
        if self._is_training or (self._output_gradients and self._are_gradients_used()):
            arrays |= {name: _split_complex(array) for name, array in self._output_gradients.items()}
        run = Run()
        if self._result:
            run.add_record(self._result._replace(gradients=self._capture_gradients() if arrays else ()))
        self._output_gradients.clear()
        self._gradients.clear()
        output_gradients = OutputGradients(arrays) if arrays else None
        return RecordedCall(run, output_gradients, self._drew_random_numbers, next(filter(None, faults), None))

    def _capture_gradients(self) -> Leaves:
        leaves = (
            leaf
            for name, _ in self._trainable
            for leaf in self._observer.capture_output(f"grad({name})", self._gradients.get(name))
        )
        return tuple(
            (name, value_info._replace(kind="tensor", type="Tensor") if value_info.dtype else value_info)
            for name, value_info in leaves
        )

    def _are_gradients_used(self) -> bool:
        """Return False for a teacher: no argument needs a gradient, and the optimizers have none of its tensors."""
        optimizers = [value for value in gc.get_objects() if issubclass(type(value), paddle.optimizer.Optimizer)]
        parameters = paddle.utils.flatten([getattr(optimizer, "_parameter_list", None) for optimizer in optimizers])
        is_optimized = not {id(tensor) for _, tensor in self._trainable}.isdisjoint(map(id, parameters))
        return bool(self._argument_tensors) or is_optimized or not optimizers


def _is_differentiable(value: Any) -> bool:
    return isinstance(value, paddle.Tensor) and (value.is_floating_point() or value.is_complex())


def _requires_gradient(value: Any) -> bool:
    return _is_differentiable(value) and not value.stop_gradient


def _split_complex(array: np.ndarray) -> np.ndarray:
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array
