"""The functions that users call. They join the core to the notebook view, so that a notebook can display a report."""

from __future__ import annotations

import dataclasses
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from .core.base.errors import Dy2labError
from .core.base.span import Span
from .core.engines.export_options import ExportOptions
from .core.isolation.debug_target import Arguments
from .core.isolation.input_calls import collect_calls
from .core.orchestration import debugger
from .core.orchestration import replay as core_replay
from .core.orchestration.scheduler import DEFAULT_SEARCH_TIMEOUT_SECONDS
from .core.recording.store import DEFAULT_BUDGET_BYTES
from .core.report import model
from .core.source.user_code import is_dy2lab_file
from .notebook_ext.display import DisplayableGraph, DisplayMixin, ReportList
from .notebook_ext.progress import show_progress
from .notebook_ext.timed_cells import restore_timed_sources

# The source location for a target without user code, such as `paddle.nn.Linear`. The default is the call of `debug`.
fallback_definition: ContextVar[Span | None] = ContextVar("fallback_definition", default=None)
# The command that a report suggests in place of a call of `export_model`.
export_command: ContextVar[str | None] = ContextVar("export_command", default=None)


class Report(DisplayMixin, model.Report):
    """The verdict, the findings and the recorded values of one `debug` call. A notebook displays it as a widget."""

    @classmethod
    def of(cls, report: model.Report) -> Report:
        """Return a displayable report with the fields of `report`."""
        return cls(**{field.name: getattr(report, field.name) for field in dataclasses.fields(report)})

    @property
    def graph(self) -> DisplayableGraph:
        """The graph of the programs, which a notebook displays."""
        return DisplayableGraph(self.programs, self.steps, self.stepper, self.findings, self.sources)

    def save(self, path: str | os.PathLike[str], values: bool = True) -> None:
        """Write an archive that `dy2lab.load` opens. With `values=False` it holds no tensor's data."""
        from .core.report.archive import save_report

        save_report(self, path, values)


class Replay(core_replay.Replay):
    """The result of `dy2lab.replay`. A notebook displays its graph."""

    @property
    def graph(self) -> DisplayableGraph:  # pyright: ignore[reportIncompatibleVariableOverride]
        return DisplayableGraph([self.program], stepper=lambda call: self.stepper())


def debug(
    target: Any,
    *args: Any,
    inputs: Iterable[Sequence[Any]] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    input_spec: Sequence[Any] | None = None,
    mode: str | None = None,
    exported: str | os.PathLike[str] | None = None,
    output_spec: Sequence[int] | None = None,
    input_names_after_prune: Sequence[str] | None = None,
    skip_prune_program: bool = False,
    configure_predictor: Callable[[Any], object] | None = None,
    reference: Any = None,
    grad: bool = False,
    timeout: float | None = None,
    search_timeout: float = DEFAULT_SEARCH_TIMEOUT_SECONDS,
    isolate: bool = True,
    budget: int = DEFAULT_BUDGET_BYTES,
    device: str | None = None,
    **keywords: Any,
) -> Report:
    """Run `target` eagerly and converted, and report where and why the results differ.

    target: a function, a Layer, a bound method, or one of those wrapped by `to_static`.
    args: the arguments of one call. `inputs` is an iterable of such tuples, for calls made in order.
    kwargs: keyword arguments for every call. Any keyword that is not an option of `debug` is added to them.
    input_spec: as for `to_static`.
    mode: "ast", "sot", "export", "predictor" or "onnx". It is "ast" unless the target was wrapped with another.
    exported: the path that was given to `paddle.jit.save`, or an ONNX file, to check instead of a new export.
    output_spec, input_names_after_prune, skip_prune_program: as for `paddle.jit.save`, with outputs given by position.
    configure_predictor: a function that receives the predictor's `Config`. The mode is then "predictor".
    reference: the model before an edit, or its Report. The target must give that model's eager results.
    grad: also compare gradients.
    timeout: the maximum duration of each run, in seconds. By default it grows with the eager run and the model.
    search_timeout: seconds for the search for patches and further faults. It never changes the verdict.
    isolate: run Paddle in a worker process, so that a crash does not end the calling process.
    budget: bytes of intermediate values to keep on disk.
    device: "gpu" runs the built-in engine, and the comparison of values, on CuPy.
    """
    _validate_timeout(timeout)
    if not (isinstance(search_timeout, int | float) and search_timeout >= 0):
        raise Dy2labError(f"`search_timeout` must be a number of seconds, at least 0; got {search_timeout!r}.")
    if not isinstance(budget, int | float) or not 0 <= budget < math.inf:
        raise Dy2labError(f"`budget` must be a number of bytes, not {budget!r}.")
    calls = [Arguments(call_args, {**(kwargs or {}), **keywords}) for call_args in _normalize_inputs(args, inputs)]

    def get_export_call() -> str:
        from .core.orchestration.export_suggestion import format_export_call

        frame = _get_caller_frame()
        options = {"inputs": inputs, "input_spec": input_spec, "kwargs": keywords or kwargs}
        return export_command.get() or format_export_call({**frame.f_globals, **frame.f_locals}, target, args, options)

    restore_timed_sources()
    with show_progress() as report_progress:
        report = debugger.debug_target(
            target,
            calls,
            spec=input_spec,
            mode=mode,
            export=_build_export_options(exported, output_spec, input_names_after_prune, skip_prune_program),
            configure_predictor=configure_predictor,
            reference=reference,
            search_timeout=search_timeout,
            report_finding=report_progress.add_finding,
            grad=grad,
            timeout=timeout,
            isolate=isolate,
            budget=budget,
            device=device,
            get_export_call=get_export_call,
            fallback_definition=fallback_definition.get() or _get_caller_span(),
            report_progress=report_progress,
        )
    return Report.of(report)


def assert_same(*args: Any, **options: Any) -> Report:
    """Call `debug`, and raise AssertionError with the text report unless the verdict is "match"."""
    __tracebackhide__ = True
    report = debug(*args, **options)
    if report.verdict != "match":
        raise AssertionError(str(report))
    return report


def export_model(
    target: Any,
    path: str | os.PathLike[str],
    *args: Any,
    inputs: Iterable[Sequence[Any]] | None = None,
    input_spec: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    converter: str | None = None,
    timeout: float | None = None,
) -> Report:
    """Export `target` in eval mode to `path.json` and `path.pdiparams`, once those files have given its eager results.

    Any other verdict than "match" writes nothing, and leaves existing files unchanged.

    path: the prefix of the files, as for `paddle.jit.save`.
    args, inputs, kwargs, timeout: as for `debug`. The files are verified on these calls, and at other sizes.
    input_spec: as for `paddle.jit.save`. By default, a dimension is dynamic if its size differs between `inputs`.
    converter: "dy2lab" or "paddle". By default it is dy2lab's, and Paddle's for code that dy2lab's does not support.
    """
    from .core.orchestration.exporter import export_target

    _validate_timeout(timeout)
    calls = [Arguments(call_args, dict(kwargs or {})) for call_args in _normalize_inputs(args, inputs)]
    restore_timed_sources()
    with show_progress() as report_progress:
        report = export_target(
            target,
            path,
            calls,
            spec=input_spec,
            converter=converter,
            timeout=timeout,
            fallback_definition=fallback_definition.get() or _get_caller_span(),
            report_progress=report_progress,
        )
    return Report.of(report)


def watch_conversions() -> AbstractContextManager[list[Report]]:
    """Check the `to_static` functions that the block calls, and the files that it saves, without changing its results.

    After the block, the list has one report for each outermost `to_static` function and for each `paddle.jit.save`.
    """
    from .core.orchestration import watchers

    return watchers.watch_conversions(watchers.SaveWatcher(), Report.of, ReportList())


def load(path: str | os.PathLike[str]) -> Report:
    """Open an archive that `report.save` wrote. That runs no code, and needs no Paddle."""
    from .core.report.archive import load_report

    return Report.of(load_report(path))


def replay(path_prefix: str | os.PathLike[str], *args: Any, device: str = "cpu") -> Replay:
    """Run a model that `paddle.jit.save` wrote, on dy2lab's executor, without Paddle."""
    return Replay(**vars(core_replay.replay(path_prefix, *args, device=device)))


def load_ipython_extension(shell: Any) -> None:
    """Register the `%dy2lab` magics. IPython calls this for `%load_ext dy2lab`."""
    from .notebook_ext.magics import register_magics

    register_magics(shell, debug)


def _validate_timeout(timeout: Any) -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout <= math.inf):
        raise Dy2labError(f"`timeout` must be a positive number of seconds, not {timeout!r}.")


def _normalize_inputs(args: tuple[Any, ...], inputs: Iterable[Sequence[Any]] | None) -> list[tuple[Any, ...]]:
    if inputs is None:
        return [args]
    if args:
        raise Dy2labError("Give the arguments of one call, or `inputs` for several, but not both.")
    return collect_calls(inputs)


def _build_export_options(files: Any, outputs: Any, inputs: Any, skip_prune_program: bool) -> ExportOptions | None:
    if files is None and outputs is None and inputs is None and not skip_prune_program:
        return None
    if not isinstance(files, str | os.PathLike | None):
        raise Dy2labError(f"`exported` must be the path that was given to `paddle.jit.save`, not {files!r}.")
    for name, items, item_type in (("output_spec", outputs, int), ("input_names_after_prune", inputs, str)):
        if items is not None and not (
            isinstance(items, list | tuple) and all(type(item) is item_type for item in items)
        ):
            expected = "positions" if item_type is int else "names"
            raise Dy2labError(f"`{name}` must be a list of {expected}, not {items!r}.")
    return ExportOptions(
        output_spec=None if outputs is None else tuple(outputs),
        input_names=None if inputs is None else tuple(inputs),
        skip_prune_program=bool(skip_prune_program),
        files=None if files is None else os.fspath(files),
    )


def _get_caller_frame() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and is_dy2lab_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _get_caller_span() -> Span:
    frame = _get_caller_frame()
    return Span(frame.f_code.co_filename, frame.f_lineno)
