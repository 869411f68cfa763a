"""Converts the target with SOT."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import paddle
from paddle.jit.sot.opcode_translator.executor import executor_cache, pycode_generator
from paddle.jit.sot.symbolic import compile_cache

from ....isolation.debug_target import DebugTarget
from ....isolation.signature import get_target_function
from ....recording.run import Emit, RunMetadata
from ... import runner
from ..hooks import patch_attribute
from .overlay import exclude_file_overlay


def _call_layer(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return layer(*args, **kwargs)


def convert_by_sot(debug_target: DebugTarget, emit: Emit) -> Callable[..., Any]:
    """Return the target wrapped by `to_static(full_graph=False)`."""
    target, file = debug_target.target, get_target_function(debug_target.target).__code__.co_filename
    is_paddle_layer_code = file.startswith(os.path.dirname(paddle.nn.__file__) + os.sep)
    if not is_paddle_layer_code or not isinstance(target, paddle.nn.Layer) or isinstance(target, paddle.nn.Sequential):
        return paddle.jit.to_static(target, full_graph=False, **debug_target.build_options)
    emit(RunMetadata(called_from_function=True))  # SOT compiles such a layer only where a model calls it
    static: Any = paddle.jit.to_static(_call_layer, full_graph=False, **debug_target.build_options)
    static._training = target.training
    return lambda *args, **kwargs: static(target, args, kwargs)


@contextmanager
def isolate_sot_caches() -> Iterator[None]:
    """Replace SOT's caches with empty ones, and restore them on exit."""
    paddle.framework.core.eval_frame_skip_file_prefix((runner.__file__,))  # it implements `sys.stdout`
    executor_cache_instance = executor_cache.OpcodeExecutorCache()
    with ExitStack() as stack:
        stack.enter_context(exclude_file_overlay())
        for name in ("cache", "code_symbolic_inputs", "compile_time_stats"):
            if hasattr(executor_cache_instance, name):  # Paddle 3.0 lacks the last
                stack.enter_context(patch_attribute(executor_cache_instance, name, {}))
        stack.enter_context(patch_attribute(compile_cache.CompileSIRCache(), "cache", {}))
        stack.enter_context(patch_attribute(pycode_generator.ResumeFunctionCreator, "CODE_CACHE", {}))
        yield
