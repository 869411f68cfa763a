"""Emits the statement tracer's events: directly in an eager run, and through probes in a static run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from types import FrameType

import numpy as np

from ...kernels.arrays import get_dtype_name
from ..ir.types import TensorType
from .events import Event, ProbeExecution, ValueInfo
from .observer import PENDING_PROBE_KEY, Observer
from .run import ConvertedStatement, Emit, Gradient, RandomDraw, RunMetadata, StatementStart
from .store import StoreWriter

MAX_EVENT_COUNT = 250_000  # per run; beyond it, only the outputs are compared
_MAX_STATEMENT_START_COUNT = 5_000  # later starts are not emitted, since that would slow long loops


class RecordingLimitError(Exception):
    """Ends a probed run that has reached `MAX_EVENT_COUNT`."""


class Recorder:
    """Records eager statements."""

    def __init__(self, observer: Observer, writer: StoreWriter, emit: Emit, records_gradients: bool) -> None:
        self._observer, self._framework, self._writer = observer, observer.framework, writer
        self._emit, self._records_gradients = emit, records_gradients
        self._event_count = 0
        self.rebound_variables: dict[str, object] = {}  # the statement tracer assigns these in the model's frame
        self.call = 0
        self.is_full = False

    def begin_statement(self, event: Event) -> None:
        """Record the start of a statement."""
        if event.role == "header":
            self.record_event(event, None)
        if self._event_count < _MAX_STATEMENT_START_COUNT:
            self._emit(StatementStart(event))

    def end_header(self, event: Event) -> None:
        """Record the end of a header. Its event is emitted at its start, since a converter runs the body first."""

    def record_event(self, event: Event, frame: FrameType | None) -> None:
        """Record a completed `event`. `frame` holds its variables, if they may need gradient hooks."""
        index = self._event_count
        self._emit_event(event)
        self._add_gradient_hooks(event, frame, lambda: index)

    def record_draw(self, event: Event, name: str, state_hash: int) -> None:
        """Record that `event` advanced the random generator `name` from the state `state_hash`."""
        self._emit(RandomDraw(event.call, event.statement.span, name, state_hash))

    def stop_after_error(self, error: Exception) -> None:
        """End the recording because dy2lab's own code raised `error`. The model's results are still compared."""
        self.is_full = True
        self._emit(RunMetadata(truncated=True, recording_error=f"{type(error).__name__}: {error}"))

    def _emit_event(self, event: Event) -> None:
        self._emit(event)
        self._event_count += 1
        self._check_event_limit(self._event_count)

    def _check_event_limit(self, count: int) -> None:
        if count >= MAX_EVENT_COUNT:
            self.is_full = True
            self._emit(RunMetadata(truncated=True))

    def _add_gradient_hooks(
        self, event: Event, frame: FrameType | None, get_event_index: Callable[[], int | None]
    ) -> None:
        """Replace each tensor that the statement assigned with a copy that reports its gradient."""
        if not self._records_gradients or frame is None or event.graph_depth:
            return
        for write in event.writes:
            value_info, variables = write.value_info, frame.f_locals
            if value_info.stop_gradient is False and not write.in_place and write.name in variables:
                on_gradient = partial(self._record_gradient, get_event_index, write.name)
                self.rebound_variables[write.name] = self._framework.add_gradient_hook(
                    variables[write.name], on_gradient
                )

    def _record_gradient(self, get_event_index: Callable[[], int | None], name: str, array: np.ndarray) -> None:
        if (event_index := get_event_index()) is not None:
            value_info = ValueInfo(
                "tensor", "Tensor", "", get_dtype_name(array.dtype), array.shape, self._writer.write_array(array)
            )
            self._emit(Gradient(event_index, name, value_info))


@dataclass(eq=False, slots=True)
class _Probe:
    site_indices: list[int] = field(default_factory=list)  # the sites that are complete when the probe runs
    latest_value: tuple[str, str, tuple[int, ...]] | None = None  # its key, dtype and shape
    id: int | None = None  # None if it ran eagerly


class ProbingRecorder(Recorder):
    """Records statements during conversion, and inserts probes that record them again when the program runs.

    Paddle's start-up time is quadratic in the number of ops, so a value that is only passed on, as an argument or a
    result, gets no second probe, and a statement that adds no op shares the previous probe.
    """

    def __init__(self, observer: Observer, writer: StoreWriter, emit: Emit, records_gradients: bool) -> None:
        super().__init__(observer, writer, emit, records_gradients)
        self._sites: list[tuple[Event, list[_Probe]]] = []
        self._latest_event_indices: dict[int, int] = {}
        self._block: object = None
        self._block_probes: dict[int, tuple[object, _Probe]] = {}  # in this block, by the identity of the value
        self._last_probe: _Probe | None = None  # in this block
        self._probed_op_count = 0  # of this block, after its last probe
        self._pending_sites: list[int] = []
        self._eager_statements: list[Event] = []  # those that enclose the program, outermost first
        self._site_callers: list[Event | None] = []  # the innermost of those when each site was converted

    def begin_statement(self, event: Event) -> None:
        super().begin_statement(event)
        if self._framework.get_current_block() is None:
            self._eager_statements.append(event)

    def end_header(self, event: Event) -> None:
        if event.data_requests or event.raised:
            self._add_site(event)

    def record_event(self, event: Event, frame: FrameType | None) -> None:
        while self._eager_statements and self._eager_statements[-1].depth >= event.depth:
            self._eager_statements.pop()
        site = self._add_site(event)
        values, self._observer.values_to_probe = self._observer.values_to_probe, []
        if not event.raised:
            self._insert_probes(site, values)
            self._add_gradient_hooks(event, frame, lambda: self._latest_event_indices.get(site))

    def _insert_probes(self, site: int, values: list[object]) -> None:
        (event, probes), block = self._sites[site], self._framework.get_current_block()
        if block is None or self._block is None or block != self._block:
            self._block, self._block_probes, self._last_probe, self._pending_sites = block, {}, None, []
        if any(write.in_place or write.location.scope == "layer" for write in event.writes):
            self._block_probes = {}
        self._pending_sites.append(site)
        if block is not None and event.role == "statement" and event.statement.kind == "return":
            if not (event.writes or event.statement.branches):
                return  # the function's `exit` event follows, and gets the probe
        new_probes = {id(value): (value, _Probe()) for value in values if id(value) not in self._block_probes}
        self._block_probes |= new_probes
        probes += [self._block_probes[id(value)][1] for value in values]
        probes_to_insert: list[tuple[object, _Probe]] = list(new_probes.values())
        has_new_ops = block is None or self._framework.count_ops(block) != self._probed_op_count
        if not new_probes and not (self._last_probe and (values or event.role == "enter" or not has_new_ops)):
            probes_to_insert = [(None, _Probe())]
        self._last_probe = probes_to_insert[-1][1] if probes_to_insert else self._last_probe
        assert self._last_probe
        self._last_probe.site_indices += self._pending_sites
        self._pending_sites = []
        for value, probe in probes_to_insert:
            probe.id = self._framework.add_probe(value, partial(self._handle_probe, probe))
        if probes_to_insert and block is not None:
            self._probed_op_count = self._framework.count_ops(block)

    def _add_site(self, event: Event) -> int:
        self._sites.append((event, []))
        self._site_callers.append(next(reversed(self._eager_statements), None))
        self._emit(ConvertedStatement(event))
        self._check_event_limit(len(self._sites))
        return len(self._sites) - 1

    def _handle_probe(self, probe: _Probe, array: np.ndarray | None = None) -> None:
        if self._event_count >= MAX_EVENT_COUNT:
            raise RecordingLimitError  # probes are slow, and the run without them gives the verdict
        try:
            self._complete_sites(probe, array)
        except Exception as error:
            self.stop_after_error(error)

    def _complete_sites(self, probe: _Probe, array: np.ndarray | None) -> None:
        if array is not None:
            probe.latest_value = self._writer.write_array(array), get_dtype_name(array.dtype), array.shape
        execution = None if probe.id is None else ProbeExecution(probe.id, self._event_count)
        for site in probe.site_indices:
            event, probes = self._sites[site]
            probe_iterator = iter(probes)
            writes = tuple(
                write._replace(
                    leaves=tuple(
                        (name, _fill_probed_value(value_info, probe_iterator)) for name, value_info in write.leaves
                    )
                )
                for write in event.writes
            )
            self._latest_event_indices[site] = self._event_count
            event = self._move_to_current_caller(event, self._site_callers[site])
            self._emit_event(event._replace(call=self.call, writes=writes, probe_execution=execution))

    def _move_to_current_caller(self, event: Event, first_caller: Event | None) -> Event:
        """Return `event` with the current caller. The sites of a program name only its first caller."""
        caller = next(reversed(self._eager_statements), None)
        if not (caller and first_caller) or caller is first_caller:
            return event
        calling_statement = caller.statement if event.caller is first_caller.statement else event.caller
        return event._replace(depth=event.depth + caller.depth - first_caller.depth, caller=calling_statement)


def _fill_probed_value(value_info: ValueInfo, probes: Iterator[_Probe]) -> ValueInfo:
    if value_info.key != PENDING_PROBE_KEY:
        return value_info
    probe = next(probes)
    key, dtype, shape = probe.latest_value or (None, value_info.dtype, value_info.shape)
    declared_type = TensorType(value_info.shape or (), value_info.dtype or "")
    return value_info._replace(key=key, dtype=dtype, shape=shape, declared_type=declared_type, probe_id=probe.id)
