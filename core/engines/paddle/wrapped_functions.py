"""Observes the functions that the user has wrapped with `to_static`, when the target itself runs eagerly."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import paddle
from paddle.jit.dy2static import program_translator
from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache
from paddle.jit.sot.symbolic.compile_cache import FallbackWrapper
from paddle.jit.sot.utils.envs import ENV_SOT_ENABLE_GUARD_TREE

from ...recording.run import Emit, RunMetadata
from ..job import Job
from .hooks import get_paddle_release, patch_attribute, wrap_function
from .probes import PROGRAM_ORDER_FLAGS
from .random_ops import order_if_random


def has_cached_program(function: Any) -> bool:
    """Return whether `function` is wrapped by `to_static`, and has built a program or sub-graphs."""
    if isinstance(function, program_translator.SymbolicStaticFunction):
        return getattr(function._dygraph_function, "__code__", None) in OpcodeExecutorCache().cache
    return isinstance(function, program_translator.ASTStaticFunction) and len(function._program_cache) > 0


class WrappedFunctions:
    """Gives each wrapped function a program cache of its own for one job, on its first call."""

    def __init__(self, job: Job, emit: Emit) -> None:
        self._job, self._emit = job, emit
        self._functions: dict[int, Any] = {}
        self._subgraphs: dict[int, Any] = {}
        self._cleanup = ExitStack()
        # Cached programs lack probes and edits.
        self._keeps_programs = not (
            job.records_statements or job.edits or job.convert_per_call or job.calls[0].reconverts
        )
        # The session replaces SOT's cache. A job of the kind SOT compiles again, since it must observe that.
        keeps_subgraphs = self._keeps_programs and not job.run_kind.is_sot and not ENV_SOT_ENABLE_GUARD_TREE.get()
        keeps_subgraphs &= get_paddle_release() >= (3, 1)  # Paddle 3.0 has no guard trees
        self._cached_subgraphs = dict(OpcodeExecutorCache().cache) if keeps_subgraphs else {}

    @contextmanager
    def observe_calls(self) -> Iterator[None]:
        """Intercept the calls of every `to_static` wrapper, and restore their program caches on exit."""
        with self._cleanup:
            self._cleanup.enter_context(
                wrap_function(program_translator.ASTStaticFunction, "_perform_call", self._call_ast)
            )
            self._cleanup.enter_context(
                wrap_function(program_translator.SymbolicStaticFunction, "_perform_call", self._call_sot)
            )
            if self._job.records_programs and not self._job.run_kind.is_sot:  # which has an observer for them
                self._cleanup.enter_context(wrap_function(FallbackWrapper, "__call__", self._call_subgraph))
            yield

    def discard_programs(self) -> None:
        """Discard this job's program caches, so that each function gets a new one on its next call."""
        self._functions.clear()

    def get_programs(self) -> list[Any]:
        """Return the programs in this job's caches, and the sub-graphs that ran."""
        caches = (function._program_cache for function in self._functions.values())
        programs = [concrete.main_program for cache in caches for concrete in cache.concrete_programs()]
        return [*programs, *(subgraph.concrete_program.main_program for subgraph in self._subgraphs.values())]

    def _call_subgraph(self, original: Callable[..., Any], subgraph: Any, /, *args: Any, **kwargs: Any) -> Any:
        outputs = original(subgraph, *args, **kwargs)
        self._subgraphs[id(subgraph)] = subgraph
        return outputs

    def _call_ast(self, original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if id(function) not in self._functions:
            self._functions[id(function)] = function
            cache = copy.copy(function._program_cache)
            cache._caches = copy.copy(cache._caches)
            if not self._keeps_programs:
                cache._caches.clear()
            for concrete in cache.concrete_programs():
                order_if_random(concrete.main_program)
            self._cleanup.enter_context(patch_attribute(function, "_program_cache", cache))
            self._emit(RunMetadata(ran_wrapped_function=True))
        return original(function, *args, **kwargs)

    def _call_sot(self, original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._emit(RunMetadata(ran_wrapped_function=True))
        if self._job.records_statements:  # sub-graphs cannot have probes
            return function._call_dygraph_function(*args, **kwargs)
        if self._cached_subgraphs:
            for code, (entries, _) in self._cached_subgraphs.items():  # a call may add to both
                OpcodeExecutorCache().cache[code] = list(entries), paddle.framework.core.GuardTree([])
            self._cached_subgraphs = {}
            paddle.set_flags(PROGRAM_ORDER_FLAGS)  # for their random ops; the session restores the flags
        return original(function, *args, **kwargs)
