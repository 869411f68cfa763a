"""Watches the user's calls of `to_static` functions for the duration of a block."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ...engines.live_calls import LiveCall
from ...engines.target import create_call_hooks, get_target_name
from ...report.model import Report
from .check import CallCheck
from .check_queue import CheckQueue, PendingCheck, describe_error
from .watched_function import WatchedFunction


class CallWatcher:
    """The `CallListener` that starts the checks. Each later call advances them."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout, self._lock = timeout, threading.RLock()
        self.hooks = create_call_hooks(self)
        self._functions: list[WatchedFunction] = []
        self._functions_by_wrapper: weakref.WeakKeyDictionary[Any, WatchedFunction] = weakref.WeakKeyDictionary()
        self._running: dict[LiveCall, PendingCheck] = {}
        self._queue = CheckQueue()

    def suspend(self) -> AbstractContextManager[None]:
        """Return a context in which the calls of this thread are not watched."""
        return self.hooks.suspend()

    @contextmanager
    def catch_errors(self, call: LiveCall) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Exception as error:
                function = self._functions_by_wrapper[call.function]
                function.add_skipped_check(call.index, None, describe_error(error), is_expected=False)
                if running := self._running.pop(call, None):
                    running.check.close()

    def begin_call(self, call: LiveCall) -> None:
        with self._lock:
            if (function := self._functions_by_wrapper.get(call.function)) is None:
                mode = "sot" if call.is_sot else "ast"
                function = WatchedFunction(get_target_name(call.function), self.hooks.engine_name, mode)
                self._functions.append(function)
                self._functions_by_wrapper[call.function] = function
            call.index = function.call_count
            function.call_count += 1
            self._queue.advance_checks()

    def begin_program(self, call: LiveCall) -> None:
        assert call.specialization
        function, changed_guards = self._functions_by_wrapper[call.function], call.specialization.guards.update_state()
        if reason := function.schedule.select_call(call, changed_guards):
            self._start_check(call, function, reason, frozenset(guard.name for guard in changed_guards))

    def end_call(self, call: LiveCall, output: Any, error: Exception | None) -> None:
        function = self._functions_by_wrapper[call.function]
        function.has_run_program |= call.has_run_program
        if error is None and call not in self._running:
            return
        with self.catch_errors(call):
            if call not in self._running and (reason := function.schedule.select_error()):
                self._start_check(call, function, reason, frozenset())
            if call not in self._running:
                return
            check = self._running[call].check
            check.has_raised = error is not None
            check.analyzes_state = call.has_side_effects and not function.has_analyzed_state
            function.has_analyzed_state |= check.analyzes_state
            if error is None:
                check.recording.record_output(output, call.has_run_program)
            self._queue.add_check(self._running.pop(call))

    def _start_check(
        self, call: LiveCall, function: WatchedFunction, reason: str, changed_names: frozenset[str]
    ) -> None:
        if function.is_check_useful(changed_names):
            self._running[call] = PendingCheck(function, CallCheck(call, reason, self._timeout), changed_names)

    def finish_checks(self) -> None:
        """Finish every pending check, and cancel those of calls that were interrupted."""
        with self._lock:
            try:
                self._queue.finish_checks()
            finally:
                while self._running:
                    self._running.popitem()[1].check.close()

    def build_reports(self) -> list[Report]:
        """Return one report for each function, in the order of their first calls."""
        return [function.build_report() for function in self._functions]


@contextmanager
def watch_calls(on_report: Callable[[Report], None], *, timeout: float | None = None) -> Iterator[CallWatcher]:
    """Check the wrapped functions that the block calls, and pass their reports to `on_report` on any exit."""
    watcher, pid = CallWatcher(timeout), os.getpid()
    try:
        with watcher.hooks.install():
            yield watcher
    finally:
        if os.getpid() == pid:  # the checks do not belong to a process that the block has forked
            try:
                watcher.finish_checks()
            finally:
                for report in watcher.build_reports():
                    on_report(report)
