"""Ends tracing at a given statement, so that an experiment can build the program of a prefix of the model."""

from __future__ import annotations

import sys
import traceback
from types import FrameType
from typing import Any, NamedTuple

from .events import Event
from .observer import Observer
from .recorders import Recorder
from .run import ConvertedStatement, Emit
from .store import StoreWriter


class Truncation(NamedTuple):
    """The options of a truncated run. Its `sites` have the statement that ran before each possible end."""

    last_site_index: int = sys.maxsize
    runs_program: bool = True  # otherwise the call raises after tracing


class TracingStopped(BaseException):
    """Unwinds the model's frames, whose `except Exception` must not catch it. `values` are the program's outputs."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values


class TruncatingRecorder(Recorder):
    """Records a site at the start and the end of each statement, and raises `TracingStopped` at the last one."""

    def __init__(self, observer: Observer, writer: StoreWriter, emit: Emit, last_site_index: int) -> None:
        super().__init__(observer, writer, emit, records_gradients=False)
        self._last_site_index, self._site_count = last_site_index, 0
        self._previous_event: Event | None = None  # the latest start of a statement outside the graph's blocks
        self._values: dict[int, Any] = {}

    def begin_statement(self, event: Event) -> None:
        self._add_site(self._previous_event or event, event.graph_depth)
        if not event.graph_depth:
            self._previous_event = event

    def record_event(self, event: Event, frame: FrameType | None) -> None:
        if event.role in ("statement", "exit") and not event.raised:
            self._add_site(event, event.graph_depth)

    def _add_site(self, event: Event, graph_depth: int) -> None:
        self._emit(ConvertedStatement(event._replace(graph_depth=graph_depth, reads=(), writes=())))
        is_last, self._site_count = self._site_count >= self._last_site_index, self._site_count + 1
        if is_last:
            self._capture_locals()
        values, self._observer.values_to_probe = self._observer.values_to_probe, []
        if not graph_depth:
            self._values |= {id(value): value for value in values if self._observer.get_kind(value) == "graph"}
        if is_last:
            raise TracingStopped(list(self._values.values()))

    def _capture_locals(self) -> None:
        """Capture the variables of the converted frames. No statement writes the results of a branch or a loop."""
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if self._framework.is_converted(frame.f_code):
                for name, value in frame.f_locals.items():
                    self._observer.capture_value(name, value)
