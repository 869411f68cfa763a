"""Tests whether dy2lab's converter exports a model on which Paddle's has a fault, and gives the call if it does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..base.causes import Cause
from ..base.span import Span
from ..engines.target import build_target_context
from ..isolation.debug_target import Arguments
from .export_attempt import EXPORT_OPTIONS, ExportAttempt
from .export_spec import prepare_export
from .scheduler import RunScheduler
from .stages.deployment_stage import Conclusion

# The causes that can be a fault of Paddle's converter or of `jit.save`, and that an export could have.
_CONVERTER_CAUSES = frozenset(
    {
        Cause.ALIASING,
        Cause.BRANCH_MISMATCH,
        Cause.CONTAINER,
        Cause.CRASH,
        Cause.DTYPE,
        Cause.DYNAMIC_DIM,
        Cause.EXPORT,
        Cause.HOST_READ,
        Cause.LAYER_STATE,
        Cause.TYPE_TEST,
        Cause.UNKNOWN,
        Cause.UNSUPPORTED_API,
        Cause.UNSUPPORTED_SYNTAX,
    }
)


def is_exportable(
    scheduler: RunScheduler, conclusion: Conclusion, target: Any, inputs: Sequence[Arguments], spec: Any
) -> bool:
    """Return whether `conclusion` has faults, and dy2lab's converter exports the same statements without any."""
    options, comparison = scheduler.options, conclusion.comparison
    faults = [finding for finding in conclusion.findings if finding.fault]
    if (
        not (faults and faults[0].cause in _CONVERTER_CAUSES)
        or not (scheduler.target_context.framework.is_paddle and options.isolate and comparison.converts_target)
        or (options.grad or options.run_kind.is_sot or options.reference is not None or comparison.eager.failure)
        or any(call.reconverts for call in comparison.calls)
    ):
        return False
    scheduler.report_progress("trying dy2lab's converter")
    attempt = None
    try:
        target_context = build_target_context(target, inputs, spec, scheduler.target_context.definition)
        target_context, export = prepare_export(target_context, target, spec, EXPORT_OPTIONS)
        attempt = ExportAttempt(
            "dy2lab", target_context, export, options.timeout, lambda _: None, has_side_effects=False
        )
        exported = attempt.comparison
        if not exported.is_match or any(finding.fault for finding in attempt.frozen_state):
            return False
    except Exception:  # for example, the model raises in eval mode; the report does not depend on this experiment
        return False
    finally:
        if attempt:
            attempt.scheduler.job_backend.cancel()
            attempt.scheduler.remove_files()
    # An export is made in eval mode, which may skip the faulty statement.
    original_spans, exported_spans = (
        {event.statement.span for event in run.events} for run in (comparison.eager, exported.eager)
    )
    return {Span(finding.file, finding.line) for finding in faults} & original_spans <= exported_spans


def format_export_call(
    variables: Mapping[str, Any], target: Any, args: Sequence[Any], options: Mapping[str, Any]
) -> str:
    """Return the source of an `export_model` call. A value is its name in `variables`, or a placeholder."""
    names = {id(value): name for name, value in reversed(dict(variables).items()) if not name.startswith("_")}

    def format_value(value: Any, placeholder: str) -> str:
        return repr(value) if isinstance(value, bool | int | float | None) else names.get(id(value), placeholder)

    owner_name = names.get(id(getattr(target, "__self__", names)))
    arguments = [f"{owner_name}.{target.__name__}" if owner_name else format_value(target, "model"), '"exported/model"']
    arguments += (format_value(value, "...") for value in args)
    arguments += (f"{name}={format_value(value, '...')}" for name, value in options.items() if value is not None)
    return f"dy2lab.export_model({', '.join(arguments)})"
