"""The entry point of the core: from a target and its inputs to a report."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..base.errors import Dy2labError
from ..base.span import Span
from ..diagnosis.notes import generate_notes
from ..engines.export_options import ExportOptions
from ..engines.onnx.files import is_onnx_path
from ..engines.onnx.requirements import require_onnx_packages
from ..engines.run_kind import FULL_GRAPH, SAVED, RunKind
from ..engines.target import TargetContext, build_target_context
from ..executor import Stepper
from ..importer.saved import compute_file_fingerprint
from ..ir.graph import Program
from ..isolation.debug_target import Arguments, Call
from ..recording.store import DEFAULT_BUDGET_BYTES
from ..report.model import Report, Steps
from .conclusion import build_conclusion
from .export_scheduler import ExportScheduler
from .export_spec import prepare_export
from .reference import validate_reference
from .scheduler import DEFAULT_SEARCH_TIMEOUT_SECONDS, RunOptions, RunScheduler
from .stages import MODES, get_stage
from .stages.deployment_stage import Conclusion, DeploymentStage

_EXPORT_NOTE = (
    "dy2lab's own converter does not have this fault: it exports the model unedited, and the files give the eager "
    "results in eval mode. To write them, use `{}`."
)


def debug_target(
    target: Any,
    inputs: Sequence[Arguments],
    *,
    spec: Any,
    fallback_definition: Span,
    report_progress: Callable[[str], None],
    mode: str | None = None,
    export: ExportOptions | None = None,
    configure_predictor: Callable[[Any], object] | None = None,
    grad: bool = False,
    timeout: float | None = None,
    isolate: bool = True,
    budget: int = DEFAULT_BUDGET_BYTES,
    device: str | None = None,
    has_side_effects: bool = True,
    get_export_call: Callable[[], str] | None = None,
    reference: Any = None,
    search_timeout: float = DEFAULT_SEARCH_TIMEOUT_SECONDS,
    report_finding: Callable[[str], None] | None = None,
) -> Report:
    """Compare `target` with the last stage of `mode`. `dy2lab.debug` documents the options.

    `get_export_call` returns the code that the report suggests if dy2lab's converter does not have the fault.
    """
    report_progress("reading the model")
    target_context = build_target_context(target, inputs, spec, fallback_definition)
    if configure_predictor is not None:
        mode = _select_predictor_mode(configure_predictor, mode)
    if export and is_onnx_path(export.files):
        if mode not in (None, "onnx"):
            raise Dy2labError(f"An ONNX file as `exported` can be used with the mode 'onnx', not with {mode!r}.")
        mode = "onnx"
    mode = mode or (SAVED.name if export else target_context.wrapper_mode or FULL_GRAPH.name)
    if not isinstance(mode, str) or mode not in MODES:
        raise Dy2labError(f"`mode` must be one of {', '.join(map(repr, MODES))}, not {mode!r}.")
    stage = get_stage(mode)
    options = RunOptions(stage.run_kind, grad, timeout, isolate, budget, device, export, has_side_effects)
    options = replace(
        options,
        reference=validate_reference(reference, inputs),
        search_timeout=search_timeout,
        report_finding=report_finding,
    )
    _validate_options(target_context, stage, options)
    if stage.run_kind.is_exported:
        target_context, export = prepare_export(target_context, target, spec, export or ExportOptions())
        options = replace(options, export=export)
    target_context.debug_target.configure_predictor = configure_predictor
    keeps_files = stage.run_kind.is_exported and target_context.framework.is_paddle
    scheduler = (ExportScheduler if keeps_files else RunScheduler)(target_context, options, report_progress)
    try:
        conclusion = build_conclusion(scheduler, stage)
        if get_export_call and conclusion.verdict != "match":
            from .export_suggestion import is_exportable

            if is_exportable(scheduler, conclusion, target, inputs, spec):
                conclusion.notes.insert(0, _EXPORT_NOTE.format(get_export_call()))
        write_stream_outputs(scheduler)
        return build_report(scheduler, conclusion)
    finally:
        scheduler.job_backend.finish()
        if isinstance(scheduler, ExportScheduler):
            scheduler.remove_files()


def _select_predictor_mode(configure_predictor: Any, mode: str | None) -> str:
    if not callable(configure_predictor):
        raise Dy2labError(
            f"`configure_predictor` must be a function that receives the `Config`; got {configure_predictor!r}."
        )
    if mode not in (None, "predictor"):
        raise Dy2labError(f"`configure_predictor` can be used with the mode 'predictor', not with {mode!r}.")
    return "predictor"


def write_stream_outputs(scheduler: RunScheduler) -> None:
    """Print what the model printed in the eager run of the user's calls, unless the runs have no side effects."""
    for stream, text in scheduler.stream_outputs or () if scheduler.options.has_side_effects else ():
        getattr(sys, stream).write(text)


def _validate_options(target_context: TargetContext, stage: DeploymentStage, options: RunOptions) -> None:
    mode, is_paddle = stage.run_kind.name, target_context.framework.is_paddle
    if stage.requires_paddle and not is_paddle:
        builtin_modes = " and ".join(repr(name) for name in MODES if not get_stage(name).requires_paddle)
        raise Dy2labError(f"`mode={mode!r}` needs real Paddle. The built-in engine has {builtin_modes}.")
    if options.grad and not is_paddle:
        raise Dy2labError("The built-in engine is forward only, so `grad=True` needs real Paddle.")
    if options.grad and stage.run_kind.is_exported:
        raise Dy2labError(f"An exported model is for inference, so `mode={mode!r}` does not support `grad=True`.")
    if options.export and not stage.run_kind.is_exported:
        export_modes = " and ".join(repr(name) for name in MODES if get_stage(name).run_kind.is_exported)
        raise Dy2labError(
            f"`exported` and the options of `jit.save` can be used with the modes {export_modes}, not with {mode!r}."
        )
    if options.export and options.export.files is not None and not is_paddle:
        raise Dy2labError("`exported` needs a model of real Paddle. `dy2lab.replay` runs the files without Paddle.")
    if mode == "onnx":
        require_onnx_packages()
    if stage.requires_worker and not options.isolate:
        raise Dy2labError(
            f"`mode={mode!r}` can abort its process, so it runs only in a worker. Remove `isolate=False`."
        )


def build_report(scheduler: RunScheduler, conclusion: Conclusion) -> Report:
    """Return the report of `conclusion`, with the sources and the notes of `scheduler`."""
    target_context, sources = scheduler.target_context, scheduler.sources
    comparison, findings, steps = conclusion.comparison, conclusion.findings, conclusion.steps
    conversions, programs = comparison.unprobed.conversions, comparison.unprobed.programs
    locations = (*findings, *steps, *conversions, *(link for finding in findings for link in finding.chain))
    files = {target_context.definition.file, *(location.file for location in locations)}
    files |= {op.span.file for program in programs for op in program.ops if op.span}
    fingerprint = _compute_export_fingerprint(scheduler)
    can_step = programs and not comparison.run_kind.is_sot
    return Report(
        conclusion.verdict,
        target_context.name,
        target_context.framework.name,
        scheduler.options.run_kind.name,
        conclusion.summary,
        tuple(findings),
        (*generate_notes(comparison, steps, sources), *conclusion.notes, *dict.fromkeys(scheduler.notes)),
        Steps(steps),
        tuple(conversions),
        tuple(programs),
        sources.build_report_sources(files, comparison.eager),
        partial(_create_stepper, scheduler, fingerprint, comparison.calls, programs, comparison.run_kind)
        if can_step
        else None,
        stages=conclusion.stages,
        eager_calls=conclusion.eager_calls,
        arrays=scheduler.store,
    )


def _compute_export_fingerprint(scheduler: RunScheduler) -> object:
    """Return a value that changes with the user's saved files, or None if there are none."""
    try:
        return compute_file_fingerprint(files) if (files := scheduler.export_options.files) else None
    except (Dy2labError, OSError):
        return None


def _create_stepper(
    scheduler: RunScheduler,
    export_fingerprint: object,
    calls: Sequence[Call],
    programs: Sequence[Program],
    run_kind: RunKind,
    call: int = 0,
    **options: Any,
) -> Stepper:
    if not 0 <= call < len(calls):
        raise Dy2labError(f"`call` must be from 0 to {len(calls) - 1}, not {call}.")
    if (current_fingerprint := _compute_export_fingerprint(scheduler)) != export_fingerprint:
        change = "were saved again" if current_fingerprint else "were removed"
        raise Dy2labError(
            f"The files at {scheduler.export_options.files!r} {change} after this report was made, "
            "so its program cannot be run. Call `debug` again."
        )
    return Stepper(
        *scheduler.record_feed(calls, programs, run_kind, call), scheduler.options.device or "cpu", **options
    )
