"""Advances the checks of a watch while the user's code continues.

One eager run is in progress at a time, and checks get their results in the order in which their recordings ended.
So the clock decides when a result is known, but not what it is.
"""

from __future__ import annotations

import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from ...base.errors import Dy2labError
from .check import CallCheck, EagerError
from .watched_function import WatchedFunction

# Each check keeps a snapshot of the process. The snapshots of one step share most of their memory.
_MAX_RECORDING_COUNT, _MAX_FUNCTION_RECORDING_COUNT = 64, 6
_MAX_RECORDED_COUNT = 4  # the user's code waits if more checks lack their eager run


class PendingCheck(NamedTuple):
    """A check that has no result yet."""

    function: WatchedFunction
    check: CallCheck
    changed_names: frozenset[str]  # of the guards that changed just before its call


class CheckQueue:
    """Holds each check from the end of its call until its processes have exited."""

    def __init__(self) -> None:
        self._recording: list[PendingCheck] = []  # their backward pass may still run
        self._recorded: deque[PendingCheck] = deque()
        self._exiting: list[CallCheck] = []

    def add_check(self, pending: PendingCheck) -> None:
        """Add the check of a call that has returned or raised."""
        siblings = [other for other in self._recording if other.function is pending.function]
        if len(siblings) == _MAX_FUNCTION_RECORDING_COUNT:
            self._end_recording(siblings[0])
        elif len(self._recording) == _MAX_RECORDING_COUNT:
            self._end_recording(self._recording[0])
        self._recording.append(pending)

    def advance_checks(self) -> None:
        """End the recordings that are complete, and collect the eager runs that have ended."""
        if self._recording or self._recorded or self._exiting:
            for pending in [pending for pending in self._recording if not pending.check.recording.is_pending]:
                self._end_recording(pending)
            self._collect_results(_MAX_RECORDED_COUNT)

    def finish_checks(self) -> None:
        """Wait for the result of every check. After an interrupt, cancel the remaining ones."""
        try:
            while self._recording:
                self._end_recording(self._recording[0])
            self._collect_results(0)
        finally:
            with ExitStack() as stack:
                for check in (*(pending.check for pending in (*self._recording, *self._recorded)), *self._exiting):
                    stack.callback(check.close)
                self._recording, self._recorded, self._exiting = [], deque(), []

    def _end_recording(self, pending: PendingCheck) -> None:
        self._recording.remove(pending)
        with _report_errors(pending):
            pending.check.end_recording()
            self._recorded.append(pending)

    def _collect_results(self, max_remaining_count: int) -> None:
        """Finish checks in order. Wait for an eager run only while more than `max_remaining_count` checks remain."""
        while self._recorded:
            function, check, changed_names = pending = self._recorded.popleft()
            with _report_errors(pending):
                if check.eager_future is None:
                    if not function.admit_check(changed_names):  # a fault was found after this check began
                        check.close()
                        continue
                    check.start_eager_run()
                if len(self._recorded) < max_remaining_count and check.is_eager_running():
                    self._recorded.appendleft(pending)
                    break
                if result := check.finish(function.rounding_errors, function.stale_names):
                    function.add_result(check.index, check.reason, result)
                if not check.keeps_snapshot:
                    self._exiting.append(check)
        for check in [check for check in self._exiting if not check.is_exiting()]:
            self._exiting.remove(check)
            check.close()


@contextmanager
def _report_errors(pending: PendingCheck) -> Iterator[None]:
    """If the block raises, close the check and report its call as not compared. Only an interrupt propagates."""
    function, check, _ = pending
    try:
        yield
    except BaseException as error:
        with suppress(Exception):  # the report gives the first error
            check.close()
        if not isinstance(error, Exception):
            function.add_skipped_check(check.index, check.reason, "Its check was interrupted.", is_expected=True)
            raise
        is_expected = check.has_raised and isinstance(error, EagerError)
        function.add_skipped_check(check.index, check.reason, describe_error(error), is_expected=is_expected)


def describe_error(error: Exception) -> str:
    """Return the explanation of a check that `error` has prevented."""
    if isinstance(error, Dy2labError):
        return str(error)
    return f"An error occurred in dy2lab, not in the model.\n{''.join(traceback.format_exception(error))}"
