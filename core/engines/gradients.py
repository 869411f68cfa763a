"""Runs the backward pass of one call, and records the gradients."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..isolation.debug_target import Arguments, DebugTarget, OutputGradients
from ..isolation.object_graph import ObjectGraph
from ..isolation.signature import get_named_arguments
from ..isolation.tree_utils import iter_named_leaves
from ..recording.events import Leaves
from ..recording.observer import Observer
from ..recording.run import REACHED, UNREACHED
from .framework import Framework


class GradientRecorder:
    """Records the gradient of each argument, parameter and other reachable tensor that requires one."""

    def __init__(
        self,
        debug_target: DebugTarget,
        object_graph: ObjectGraph,
        framework: Framework,
        observer: Observer,
        perturbation_ulps: int,
    ) -> None:
        self._debug_target, self._observer = debug_target, observer
        self._framework, self._api = framework, framework.api
        self._perturbation_ulps = perturbation_ulps
        self._reachable_tensors = list(object_graph.find_instances(self._api.Tensor))
        self.clear_gradients()  # those of earlier training steps

    def clear_gradients(self) -> None:
        """Discard the accumulated gradient of each reachable tensor."""
        for _, tensor in self._reachable_tensors:
            if self._requires_gradient(tensor):
                tensor.clear_gradient(False)

    def compute_gradients(self, output: Any, arguments: Arguments, output_gradients: OutputGradients | None) -> Leaves:
        """Run a backward pass from `output`, and return the gradients as leaves named `grad(<name>)`."""
        trainable = {
            id(tensor): (name, tensor)
            for name, tensor in self._iter_arguments_and_parameters(arguments)
            if self._requires_gradient(tensor)
        }
        other_tensors = [
            (name, tensor)
            for name, tensor in self._reachable_tensors
            if id(tensor) not in trainable and self._requires_gradient(tensor)
        ]
        for _, tensor in (*trainable.values(), *other_tensors):
            tensor.retain_grads()
            tensor.clear_gradient(False)
        self._run_backward(output, output_gradients)
        # A stored activation belongs to an earlier graph, which allows one backward pass. Record only if it is reached.
        activations = [
            (name, UNREACHED if tensor.grad is None else REACHED)
            for name, tensor in other_tensors
            if not tensor.is_leaf
        ]
        leaves = (*trainable.values(), *((name, tensor) for name, tensor in other_tensors if tensor.is_leaf))
        gradients = [(name, self._framework.read_gradient(tensor)) for name, tensor in leaves]
        return tuple(
            leaf
            for name, gradient in gradients + activations
            for leaf in self._observer.capture_output(f"grad({name})", gradient)
        )

    def _run_backward(self, output: Any, output_gradients: OutputGradients | None) -> None:
        """Backpropagate `output_gradients`, or random ones: the unweighted sum of a softmax has a zero gradient."""
        generator, terms = np.random.default_rng(0), []
        for name, leaf in iter_named_leaves("", output):
            if self._requires_gradient(leaf) and (output_gradients is None or name in output_gradients.arrays):
                leaf = self._framework.split_sparse(leaf).get("values", leaf)
                real = self._api.as_real(leaf) if leaf.is_complex() else leaf
                scale = 1 + self._perturbation_ulps * self._api.finfo(real.dtype).eps
                gradient = output_gradients and output_gradients.arrays[name]
                if gradient is None or gradient.shape != tuple(real.shape):  # a generated call may have other sizes
                    gradient = generator.uniform(0.5, 1.5, tuple(real.shape))
                weight = self._api.to_tensor(np.asarray(scale * gradient.astype(np.float64)), place=real.place)
                terms.append((real.astype("float64") * weight).sum())
        if terms:
            sum(terms[1:], terms[0]).backward(retain_graph=True)  # a later call may use the same activation

    def _requires_gradient(self, value: Any) -> bool:
        is_tensor = self._observer.get_kind(value) == "tensor"
        return is_tensor and not value.stop_gradient and (value.is_floating_point() or value.is_complex())

    def _iter_arguments_and_parameters(self, arguments: Arguments) -> Iterator[tuple[str, Any]]:
        for name, value in get_named_arguments(self._debug_target.target, arguments).items():
            yield from iter_named_leaves(name, value)
        for prefix, layer in self._debug_target.layers.items():
            yield from layer.named_parameters(prefix=prefix)
