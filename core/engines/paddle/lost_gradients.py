"""Detects two losses of gradients that depend on the user's code after a call, so that no rerun shows them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import paddle

from ...recording.store import compute_key
from ..live_calls import LostGradient, find_user_location
from .hooks import patch_attribute
from .tensors import copy_to_host

_CREATE_GRAPH_INDEX = 4  # among the arguments of `run_partial_grad`

_Callback = Callable[[tuple[Any, ...], Any], None]


class _Interceptor:
    """Passes the arguments and the result of a function of Paddle's to its subscribers, while it has any."""

    def __init__(self, owner: Any, name: str) -> None:
        self._owner, self._name, self._patch = owner, name, ExitStack()
        self._callbacks: list[_Callback] = []

    def subscribe(self, callback: _Callback) -> None:
        if not self._callbacks:
            original = getattr(self._owner, self._name)

            def call_original(*args: Any, **kwargs: Any) -> Any:
                result = original(*args, **kwargs)
                for subscriber in list(self._callbacks):
                    subscriber(args, result)
                return result

            self._patch.enter_context(patch_attribute(self._owner, self._name, call_original))
        self._callbacks.append(callback)

    def unsubscribe(self, callback: _Callback) -> None:
        if callback in self._callbacks:
            self._callbacks.remove(callback)
            if not self._callbacks:
                self._patch.close()


_CLEAR_GRADIENT = _Interceptor(paddle.Tensor, "clear_gradient")
_PADDLE_GRAD = _Interceptor(paddle.base.core.eager, "run_partial_grad")


class DiscardMonitor:
    """Paddle discards accumulated gradients when it builds a program. That is a fault if the optimizer needed them."""

    def __init__(self, named_tensors: Iterable[tuple[str, Any]]) -> None:
        self._candidates = [(name, tensor) for name, tensor in named_tensors if _has_nonzero_gradient(tensor)]
        self._tensor: Any = None  # one that lost its gradient, and whose gradient has not been cleared since
        self._name = self._key = ""
        self._location, self._fault = find_user_location(), None

    def end_call(self) -> None:
        """Start to monitor a tensor whose gradient the call has discarded."""
        for name, tensor in self._candidates:
            if tensor.grad is None:
                self._name, self._tensor, self._key = name, tensor, _compute_tensor_key(tensor)
                _CLEAR_GRADIENT.subscribe(self._handle_clear)
                break
        self._candidates = []

    @property
    def is_undecided(self) -> bool:
        """Whether the loop may still update the tensor with the incomplete gradient."""
        return self._tensor is not None

    def _handle_clear(self, args: tuple[Any, ...], _: Any) -> None:
        if args[0] is self._tensor:
            self.finish()

    def finish(self) -> LostGradient | None:
        """Stop monitoring. Return the fault if the tensor was updated before its gradient was cleared."""
        _CLEAR_GRADIENT.unsubscribe(self._handle_clear)
        if self._tensor is not None and _compute_tensor_key(self._tensor) != self._key:
            self._fault = LostGradient("accumulated", self._location, self._name)
        self._tensor = None
        return self._fault


class SecondDerivativeMonitor:
    """A program has no second derivative. That is a fault if a backward pass reaches a derivative of its outputs."""

    def __init__(self) -> None:
        self._is_output_reached = False
        self._hooks: weakref.WeakSet[Any] = weakref.WeakSet()  # each lives as long as the graph of its derivative
        self._fault: LostGradient | None = None
        _PADDLE_GRAD.subscribe(self._handle_grad)

    def record_output_gradient(self) -> None:
        """Record that the running backward pass has reached an output of the program."""
        self._is_output_reached = True

    @property
    def is_undecided(self) -> bool:
        """Whether a derivative exists that no backward pass has reached yet."""
        return bool(self._hooks) and self._fault is None

    def _handle_grad(self, args: tuple[Any, ...], derivatives: Any) -> None:
        if self._is_output_reached and args[_CREATE_GRAPH_INDEX]:
            fault = LostGradient("second derivative", find_user_location())

            def record_fault(_: Any) -> None:
                self._fault = self._fault or fault

            self._hooks.add(record_fault)
            for derivative in derivatives:
                if derivative is not None and not derivative.stop_gradient:
                    derivative.register_hook(record_fault)
        self._is_output_reached = False

    def finish(self) -> LostGradient | None:
        """Stop monitoring, and return the fault, if any."""
        _PADDLE_GRAD.unsubscribe(self._handle_grad)
        return self._fault


def _has_nonzero_gradient(tensor: Any) -> bool:
    array = copy_to_host(tensor.grad) if tensor.is_leaf and tensor.grad is not None else None
    return array is not None and bool(array.any())


def _compute_tensor_key(tensor: Any) -> str:
    return "" if (array := copy_to_host(tensor)) is None else compute_key(array)
