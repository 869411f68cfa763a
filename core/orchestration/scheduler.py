"""Starts the runs of one `debug` call, and waits for each within its timeout."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..analysis.float64_reference import ProgramFeed
from ..base.device import get_array_module
from ..base.errors import Dy2labError
from ..base.span import Span
from ..engines.export_options import ExportOptions
from ..engines.job import Job
from ..engines.job_backend import JobBackend, RunFuture
from ..engines.local import LOCAL_RUN_LOCK, LocalBackend
from ..engines.randomness import RandomState
from ..engines.run_kind import (
    EAGER,
    FULL_GRAPH,
    SAVED,
    RunKind,
)
from ..engines.target import TargetContext
from ..engines.timeouts import Timeout
from ..engines.workers.backend import WorkerBackend
from ..engines.workers.snapshot import can_fork
from ..engines.workers.support import WorkerSupport
from ..ir.graph import Program
from ..isolation.debug_target import Call
from ..isolation.edits import SourceEdit
from ..recording.run import Run, StreamOutput
from ..recording.store import Store
from ..report.sources import Sources

# Default timeouts, in seconds of work without progress: see `engines/timeouts.py`.
_EAGER_TIMEOUT_SECONDS = 600.0
_STATIC_TIMEOUT_SECONDS = 30.0  # plus a term for the eager run's duration and the model's size
_EDITED_TIMEOUT_SECONDS = 5.0  # of a patched model; plus terms for its size and the earlier static runs
_SECONDS_PER_STATEMENT, _MAX_STATEMENT_COUNT, _SECONDS_PER_LAYER = 0.01, 20_000, 0.1
_CRASH_RETRY_COUNT = 4
DEFAULT_SEARCH_TIMEOUT_SECONDS = 300.0


class DeadlineExpiredError(Exception):
    """Raised when a run of the fault search does not end before the search's deadline."""


@dataclass(frozen=True)
class RunOptions:
    """The validated options of one `debug` call."""

    run_kind: RunKind  # of the last stage
    grad: bool
    timeout: float | None
    isolate: bool
    budget: int
    device: str | None
    export: ExportOptions | None = None  # in the modes that export
    has_side_effects: bool = True  # if False, no run changes the user's files
    reference: Any = None  # a `Reference`: the model before an edit, or its report
    search_timeout: float = DEFAULT_SEARCH_TIMEOUT_SECONDS  # of the search for patches and further faults
    report_finding: Callable[[str], None] | None = None  # receives one line for each fault, as soon as it is located


class RunScheduler:
    """Starts jobs on a job backend, and holds the values and the sources that their runs share."""

    def __init__(
        self, target_context: TargetContext, options: RunOptions, report_progress: Callable[[str], None]
    ) -> None:
        self.target_context, self.options, self.report_progress = target_context, options, report_progress
        self.store, self.sources = Store(get_array_module(options.device or "cpu")), Sources()
        self.export_options = options.export or ExportOptions()
        self.notes: list[str] = []
        self.stream_outputs: list[StreamOutput] | None = None  # of the first eager run of the user's calls
        self.first_eager_run: tuple[tuple[Call, ...], Run] | None = None  # with its calls
        self._deadline: float | None = None  # of `time.monotonic`; only a scheduler of an edited model has one
        self._local_backend = LocalBackend(
            target_context.framework, target_context.debug_target, target_context.object_graph, self.store
        )
        workers = self._create_worker_backend() if options.isolate else None
        self.job_backend: JobBackend = workers or self._local_backend
        self.runs_concurrently = workers is not None
        with LOCAL_RUN_LOCK:
            random_state = RandomState.capture_current(target_context.framework)
        self._job_template = Job(
            options.run_kind,
            (),
            random_state,
            target_context.packages,
            grad=options.grad,
            edits=target_context.edits,
            budget=options.budget,
            device=options.device,
            uses_eval_mode=options.export is not None,
        )
        self._static_timeout_seconds, self._max_static_seconds = _STATIC_TIMEOUT_SECONDS, 0.0
        self._has_started_eager_run = not options.has_side_effects
        if workers is None:
            self.notes += self._local_backend.describe_shared_objects()

    def _create_worker_backend(self) -> JobBackend | None:
        """Return the engine's workers. An engine without any gets forked ones if only a fork can copy the model."""
        debug_target, object_graph = self.target_context.debug_target, self.target_context.object_graph
        framework = self.target_context.framework
        if workers := framework.create_worker_backend(debug_target, object_graph, self.store):
            return workers
        support = WorkerSupport(type(framework))
        if self._local_backend.template.is_faithful or not can_fork(support):
            return None
        return WorkerBackend(debug_target, object_graph, self.store, support)

    def create_edited_scheduler(
        self, edits: Sequence[SourceEdit], sources: Sources, definition: Span, deadline: float
    ) -> RunScheduler:
        """Return a scheduler that runs the model with `edits`, and raises `DeadlineExpiredError` after `deadline`.

        `sources` and `definition` are those of the edited model. The job backend and the store are shared.
        """
        scheduler, all_edits = copy.copy(self), (*self.target_context.edits, *edits)
        scheduler.target_context = replace(self.target_context, edits=all_edits, definition=definition)
        scheduler.sources, scheduler.notes, scheduler._deadline = sources, [], deadline
        scheduler._job_template = replace(self._job_template, edits=all_edits)
        scheduler.export_options = replace(self.export_options, files=None)  # the user's files lack the edits
        return scheduler

    def start_run(self, calls: Sequence[Call], run_kind: RunKind, **fields: Any) -> RunFuture:
        """Start a job that executes `calls`. `fields` are further fields of `Job`."""
        if self._deadline is not None and time.monotonic() >= self._deadline:
            raise DeadlineExpiredError
        fields.setdefault("export", self.export_options)
        job = replace(self._job_template, run_kind=run_kind, calls=tuple(calls), **fields)
        future = self.job_backend.start(job, writes_files=job.run_kind.is_eager and not self._has_started_eager_run)
        if job.run_kind.is_eager:
            self._has_started_eager_run = True
            return RunFuture(partial(self._wait_with_fork_retry, job, future), future.cancel)
        return RunFuture(partial(self._wait_with_crash_retries, job, future), future.cancel)

    def _wait_with_fork_retry(self, job: Job, future: RunFuture, timeout: Timeout) -> Run:
        run = future.result(timeout)
        return (self.job_backend.retry_without_fork(job, timeout) if run.has_crashed else None) or run

    def _wait_with_crash_retries(self, job: Job, future: RunFuture, timeout: Timeout) -> Run:
        """Retry after a crash. Depending on its memory layout, Paddle can crash while it converts a correct loop."""
        run = first_run = future.result(timeout)
        if not (first_run.failure and first_run.has_crashed):
            return first_run
        for index in range(_CRASH_RETRY_COUNT):
            if (run := self.job_backend.start(job).result(timeout)).has_crashed:
                # A repeatable crash may be due to state that the fork inherited.
                return (self.job_backend.retry_without_fork(job, timeout) if index == 0 else None) or first_run
        self.notes.append(
            f"One run crashed ({first_run.failure.reason}). It was repeated {_CRASH_RETRY_COUNT} times with no crash, "
            "so the verdict is based on the repeat. The same crash may occur in your own process."
        )
        return run

    def start_probed_run(self, calls: Sequence[Call], eager: Run, **fields: Any) -> RunFuture:
        """Start a conversion with probes. It gets the in-place changes of `eager`, which graph values do not show."""
        return self.start_run(
            calls,
            FULL_GRAPH,
            records_statements=True,
            eager_mutations=eager.find_inplace_changes(),
            known_keys=self.store.get_stored_keys(),
            budget=self.compute_remaining_budget(),
            **fields,
        )

    def compute_remaining_budget(self) -> int:
        """Return the number of bytes that later runs may store."""
        return max(0, self.options.budget - self.store.compute_size_bytes())

    def wait_for_eager_run(self, future: RunFuture) -> Run:
        """Return the run, and extend the timeout of static runs by its duration and size."""
        run = self._wait_for_run(future, _EAGER_TIMEOUT_SECONDS)
        layer_count = sum(
            1 for _ in self.target_context.object_graph.find_instances(self.target_context.framework.api.nn.Layer)
        )
        size_seconds = _SECONDS_PER_STATEMENT * min(len(run.events), _MAX_STATEMENT_COUNT)
        size_seconds += _SECONDS_PER_LAYER * layer_count
        timeout_seconds = _STATIC_TIMEOUT_SECONDS + 20 * run.duration_seconds + size_seconds
        self._static_timeout_seconds = max(self._static_timeout_seconds, timeout_seconds)
        return run

    def wait_for_static_run(self, future: RunFuture) -> Run:
        """Return the run. SOT and exports get a longer timeout than a full-graph conversion."""
        factor = 1 if self.options.run_kind.is_full_graph else 4
        run = self._wait_for_run(future, self._static_timeout_seconds * factor)
        self._max_static_seconds = max(self._max_static_seconds, run.duration_seconds)
        return run

    def _wait_for_run(self, future: RunFuture, default_seconds: float) -> Run:
        if self._deadline is not None:  # an edit can make a loop infinite, and the model's usual durations are known
            size_seconds = self._static_timeout_seconds - _STATIC_TIMEOUT_SECONDS
            default_seconds = _EDITED_TIMEOUT_SECONDS + size_seconds / 2 + 3 * self._max_static_seconds
        timeout = self._get_timeout(default_seconds)
        if self._deadline is None or (remaining_seconds := self._deadline - time.monotonic()) >= timeout.seconds:
            return future.result(timeout)
        run = future.result(Timeout(max(remaining_seconds, 0.0)))
        if run.failure and run.failure.kind == "hang":
            raise DeadlineExpiredError
        return run

    def _get_timeout(self, default_seconds: float) -> Timeout:
        return Timeout(self.options.timeout or default_seconds, is_wall_clock=self.options.timeout is not None)

    def raise_eager_error(self, eager: Run, calls: Sequence[Call]) -> None:
        """If `eager` raised, repeat its calls in this process, so that the user gets the original exception."""
        failure = eager.failure
        if failure is None or failure.kind != "error" or self._deadline is not None:  # an edit may have caused it
            return
        job = replace(self._job_template, run_kind=EAGER, calls=tuple(calls[: failure.call + 1]))
        summary = f"The eager run raised {failure.error_type}: {failure.reason}"
        try:
            self._local_backend.run(job, self._get_timeout(_EAGER_TIMEOUT_SECONDS), raise_errors=True)
        except Exception as error:
            if self.job_backend is self._local_backend or type(error).__name__ == failure.error_type:
                if not self.job_backend.is_forking and (note := self._describe_lost_history()):
                    error.__notes__ = [*getattr(error, "__notes__", ()), note]  # pyright: ignore[reportAttributeAccessIssue]
                raise
            # The copy in this process failed for another reason, so only the worker's traceback is the model's.
            raise Dy2labError(f"{summary}\n\n{failure.detail}") from None
        raise Dy2labError(
            f"{summary}\nIt does not raise when it runs again in this process, "
            "so the model relies on something that a worker lacks. Pass `isolate=False` to run it here."
        )

    def _describe_lost_history(self) -> str | None:
        framework = self.target_context.framework
        tensors = self.target_context.object_graph.find_instances(framework.api.Tensor) if framework.is_paddle else ()
        name = next((name for name, tensor in tensors if not (tensor.is_leaf or tensor.stop_gradient)), None)
        return name and (
            f"dy2lab ran the model on copies, in which `{name}` has lost its autograd history. "
            "If that caused this error, compute the tensor inside the target."
        )

    def record_feed(
        self, calls: Sequence[Call], programs: Sequence[Program], run_kind: RunKind, call: int
    ) -> ProgramFeed:
        """Run `calls` up to index `call`, and return its program with the operands that it started with."""
        run_kind = SAVED if run_kind.is_exported else run_kind  # `jit.load` opens the same files most quickly
        future = self.start_run(calls[: call + 1], run_kind, records_operands=True)
        return self.read_feed(self.wait_for_static_run(future), programs)

    def read_feed(self, run: Run, programs: Sequence[Program]) -> ProgramFeed:
        """Return the program and the operands that `run` recorded for its last call."""
        index, parameters, inputs = run.metadata.get("operands", (len(programs), {}, []))
        if index >= len(programs):
            raise Dy2labError("That call has no program to run.")
        read = self.store.read
        return ProgramFeed(
            programs[index], {name: read(key) for name, key in parameters.items()}, list(map(read, inputs))
        )
