"""Intercepts the user's own calls of `to_static` functions. The calls themselves run unchanged."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import paddle
from paddle.jit.dy2static.pir_partial_program import PartialProgramLayer
from paddle.jit.dy2static.program_translator import ASTStaticFunction, ProgramCache, SymbolicStaticFunction

from ...isolation.debug_target import Arguments, DebugTarget, LiveState
from ...recording.store import Store
from ..live_calls import CallListener, LiveCall, is_in_local_run
from .call_recorder import CallRecorder
from .framework import PaddleFramework
from .hooks import patch_attribute
from .specializations import SPECIALIZATION_ATTRIBUTE, SpecializationRecorder, get_overwritten, prepare_live_run


class _PaddleCall(LiveCall):
    def capture_state(self) -> LiveState:
        changes = self.specialization.guards.get_changes() if self.specialization else ()
        return LiveState(changes, get_overwritten(self.function), self.builds_program, prepare_live_run)

    def start_recording(self, debug_target: DebugTarget, store: Store) -> CallRecorder:
        return CallRecorder(debug_target, store)


class _ThreadState(threading.local):
    call: LiveCall | None = None  # the outermost call that is running
    is_suspended = False


class CallHooks:
    """Reports each outermost call in this process to `listener`."""

    engine_name = PaddleFramework.name

    def __init__(self, listener: CallListener) -> None:
        self._listener, self._state, self._pid = listener, _ThreadState(), os.getpid()

    @contextmanager
    def install(self) -> Iterator[None]:
        """Patch Paddle for the duration of the block."""
        paddle.framework.core.eval_frame_skip_file_prefix((__file__,))  # or SOT translates the hooks of a nested call
        hooks = (
            (ASTStaticFunction, "_perform_call", self._perform_call),
            (SymbolicStaticFunction, "_perform_call", self._perform_call),
            (ProgramCache, "_build_once", self._build_program),
            (PartialProgramLayer, "__call__", self._run_program),
            (PartialProgramLayer, "sot_call", self._run_subgraph),
        )
        with ExitStack() as stack:
            for owner, name, hook in hooks:
                stack.enter_context(patch_attribute(owner, name, _bind_original(hook, getattr(owner, name))))
            yield

    @contextmanager
    def suspend(self) -> Iterator[None]:
        """Ignore the calls that this thread makes in the block."""
        was_suspended, self._state.is_suspended = self._state.is_suspended, True
        try:
            yield
        finally:
            self._state.is_suspended = was_suspended

    def _perform_call(self, original: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        state = self._state
        if state.call or state.is_suspended or is_in_local_run() or os.getpid() != self._pid:
            return original(function, *args, **kwargs)
        is_sot = isinstance(function, SymbolicStaticFunction)
        call = state.call = _PaddleCall(function, Arguments(args, kwargs), is_sot)
        try:
            self._listener.begin_call(call)
            recorder = self._begin_program(call, function) if is_sot else None
            try:
                output = original(function, *args, **kwargs)
            except Exception as error:
                self._listener.end_call(call, None, error)
                raise
            if recorder:
                with self._listener.catch_errors(call):
                    recorder.finish()
            self._listener.end_call(call, output, None)
            return output
        finally:
            state.call = None

    def _begin_program(self, call: LiveCall, owner: Any) -> SpecializationRecorder | None:
        """Report the start of the program `owner`, or of a new one. Return a recorder if it had no guards yet."""
        recorder, call.builds_program = None, owner is None
        with self._listener.catch_errors(call):
            call.specialization = getattr(owner, SPECIALIZATION_ATTRIBUTE, None)
            if call.specialization is None:
                recorder = SpecializationRecorder(call.function, call.arguments, None if call.is_sot else owner)
                call.specialization = recorder.specialization
                if owner is not None:
                    setattr(owner, SPECIALIZATION_ATTRIBUTE, call.specialization)
            self._listener.begin_program(call)
        return recorder

    def _get_starting_call(self) -> LiveCall | None:
        """Return the running call, unless it has started a program already."""
        call = self._state.call
        return call if call and not (call.specialization or call.is_sot) and os.getpid() == self._pid else None

    def _build_program(self, original: Any, cache: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = self._get_starting_call()
        recorder = call and self._begin_program(call, None)
        concrete_program, program = original(cache, *args, **kwargs)
        if call and recorder:
            with self._listener.catch_errors(call):
                call.has_side_effects = recorder.finish(concrete_program)
                setattr(program, SPECIALIZATION_ATTRIBUTE, call.specialization)
        return concrete_program, program

    def _run_program(self, original: Any, program: Any, /, *args: Any, **kwargs: Any) -> Any:
        if call := self._get_starting_call():
            self._begin_program(call, program)
        return self._run_subgraph(original, program, *args, **kwargs)

    def _run_subgraph(self, original: Any, program: Any, /, *args: Any, **kwargs: Any) -> Any:
        if call := self._state.call:
            call.has_run_program = True
        return original(program, *args, **kwargs)


def _bind_original(hook: Any, original: Any) -> Any:
    """Like `hooks.wrap_function`, but in this file, which SOT skips."""
    return lambda *args, **kwargs: hook(original, *args, **kwargs)
