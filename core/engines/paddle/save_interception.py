"""Intercepts `paddle.jit.save`, and records the arguments with which the user's code calls its models."""

from __future__ import annotations

import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial, wraps
from typing import Any

import paddle
from paddle.jit import api
from paddle.jit.dy2static.program_translator import ASTStaticFunction, StaticFunction

from ...base.span import Span
from ...isolation.debug_target import Arguments
from ...isolation.tree_utils import iter_named_leaves, map_leaves
from ...source.user_code import is_dy2lab_file
from ..save_call import SaveCall
from .hooks import patch_attribute, wrap_function

_MAX_RECORDED_CALL_COUNT = 3  # for each model
_PADDLE_DIRECTORY = os.path.dirname(paddle.__file__) + os.sep


@contextmanager
def intercept_saves(handle_save: Callable[[SaveCall], bool]) -> Iterator[None]:
    """Call `handle_save` before each `jit.save` of this process, and skip the save if it returns False.

    This includes a `save` that was imported by name before. An export script may convert the model first, to read its
    `concrete_program`. If that raises, `handle_save` receives a call with no path.
    """
    recorder, process_id = _InputRecorder(), os.getpid()
    state = recorder.state

    def is_user_call() -> bool:
        return os.getpid() == process_id and not (state.is_in_save or state.is_in_static_function)

    def report_call(target: Any, path: Any, input_spec: Any, keywords: dict[str, Any]) -> bool:
        call = SaveCall(target, path, input_spec, keywords, _find_caller(), recorder.get_inputs(target))
        # `paddle.Model.save` calls `jit.save` in static mode.
        with nullcontext() if paddle.in_dynamic_mode() else paddle.base.dygraph.guard():
            return handle_save(call)

    def save_model(save: Callable[..., None], layer: Any, path: Any, input_spec: Any = None, **keywords: Any) -> None:
        is_reported = is_user_call()
        with patch_attribute(state, "is_in_save", True):
            if not is_reported or report_call(layer, path, input_spec, keywords):
                save(layer, path, input_spec, **keywords)

    def trace_function(trace: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_reported = is_user_call() and function._input_spec is not None
        with patch_attribute(state, "is_in_save", True):
            try:
                return trace(function, *args, **kwargs)
            except Exception:
                if is_reported:
                    owner = function.class_instance
                    report_call(owner if getattr(owner, "forward", None) is function else function, None, None, {})
                raise

    # `jit.save` is a decorator's closure, which calls a free variable whose name depends on the release.
    save: Any = api.save
    cells = dict(zip(save.__code__.co_freevars, save.__closure__))
    cell = cells["decorated" if "decorated" in cells else "func"]
    with (
        recorder.install_hooks(),
        wrap_function(cell, "cell_contents", save_model),
        wrap_function(ASTStaticFunction, "concrete_program_specify_input_spec", trace_function),
    ):
        yield


def _find_caller() -> Span:
    locations = (Span(frame.f_code.co_filename, line or 0) for frame, line in traceback.walk_stack(sys._getframe()))
    outside = (span for span in locations if not (is_dy2lab_file(span.file) or span.file.startswith(_PADDLE_DIRECTORY)))
    return next(outside, Span("<unknown>", 0))


class _ThreadState(threading.local):
    is_in_layer = is_in_static_function = is_in_save = False


class _InputRecorder:
    """Keeps the arguments of the latest outermost calls of each Layer and `to_static` function, while that exists.

    It is the descriptor `Layer.__call__`. The class and any nested call get Paddle's function, so no converter sees it.
    """

    def __init__(self) -> None:
        self.state = _ThreadState()
        self._calls: dict[int, dict[Hashable, Arguments]] = {}  # by the model's id, then by the shapes
        self._call_layer: Any = paddle.nn.Layer.__call__

    @contextmanager
    def install_hooks(self) -> Iterator[None]:
        """Record calls for the duration of the block."""
        call_function = StaticFunction.__call__

        @wraps(call_function)
        def run_static_function(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self._run_static_function(call_function, function, *args, **kwargs)

        paddle.framework.core.eval_frame_skip_file_prefix((__file__,))  # or SOT translates `__get__` at a graph break
        with (
            patch_attribute(paddle.nn.Layer, "__call__", self),
            patch_attribute(StaticFunction, "__call__", run_static_function),
        ):
            yield

    def __get__(self, layer: Any, owner: type | None = None) -> Any:
        state = self.state
        if layer is None or state.is_in_layer or state.is_in_static_function or state.is_in_save:
            return self._call_layer.__get__(layer, owner)
        return partial(self._run_layer, layer) if paddle.in_dynamic_mode() else self._call_layer.__get__(layer, owner)

    def _run_layer(self, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._record_arguments(layer, Arguments(args, kwargs))
        self.state.is_in_layer = True
        try:
            return self._call_layer(layer, *args, **kwargs)
        finally:
            self.state.is_in_layer = False

    def _run_static_function(self, call_function: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.state.is_in_static_function or not paddle.in_dynamic_mode():
            return call_function(function, *args, **kwargs)
        self._record_arguments(function, Arguments(args, kwargs))
        self.state.is_in_static_function = True
        try:
            return call_function(function, *args, **kwargs)
        finally:
            self.state.is_in_static_function = False

    def _record_arguments(self, model: Any, arguments: Arguments) -> None:
        """Keep `arguments`. No tensor is created, since that would change the names of the user's later ones."""
        leaves: Sequence[Any] = arguments.args
        if arguments.kwargs or not all(type(leaf) is paddle.Tensor for leaf in leaves):  # slower, and less common
            arguments = map_leaves(lambda leaf: leaf, arguments)  # the call may change the containers
            leaves = [leaf for _, leaf in iter_named_leaves("", arguments) if isinstance(leaf, paddle.Tensor)]
        if not all(leaf.stop_gradient or leaf.is_leaf for leaf in leaves):
            return  # an activation, such as the input of a loss, would keep its autograd graph in memory
        if (calls := self._calls.get(id(model))) is None:
            calls = self._calls[id(model)] = {}
            weakref.finalize(model, _discard_calls, weakref.ref(self), id(model))
        calls.pop(key := tuple(tuple(leaf.shape) for leaf in leaves), None)
        calls[key] = arguments
        if len(calls) > _MAX_RECORDED_CALL_COUNT:
            del calls[next(iter(calls))]

    def get_inputs(self, target: Any) -> tuple[Arguments, ...]:
        """Return the recorded calls of `target`, or else those of its wrapped `forward`."""
        models = [target, target.forward] if isinstance(target, paddle.nn.Layer) else [target]
        return next((tuple(self._calls[id(model)].values()) for model in models if id(model) in self._calls), ())


def _discard_calls(reference: weakref.ref[_InputRecorder], model_id: int) -> None:
    if recorder := reference():
        recorder._calls.pop(model_id, None)
