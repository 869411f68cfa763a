"""Python's float arithmetic on a dynamic dimension runs in float32 once converted, and gives another integer."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...analysis.alignment import TimelineNode
from ...analysis.size_thresholds import rounds_differently
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from .dynamic_dim import is_fixed_by_static_shapes


def explain_size_rounding(context: DiagnosisContext) -> Explanation | None:
    """Explain a root whose arithmetic on a dynamic dimension has another result in float32 at the sizes of its call."""
    run_comparison = context.run_comparison
    if not (context.target_context.has_dynamic_dimensions and context.node.eager and context.node.static):
        return None
    ops = (op for program in run_comparison.unprobed.programs for op in program.ops)
    values = (value for op in ops if op.span and context.statement.contains_span(op.span) for value in op.inputs)
    uses_float32 = any(value and getattr(value.type, "dtype", "") == "float32" for value in values)
    if uses_float32 and rounds_differently(run_comparison, context.node, context.sources):
        return _build_explanation(context, context.node)
    sources = context.iter_graph_value_sources(context.node, ("number",)) if context.mismatches else ()
    inputs = (origin.node for origin in context.dependence.get_inputs(context.node)) if any(sources) else ()
    if node := next(filter(_has_inexact_integer, inputs), None):
        confirm = partial(is_fixed_by_static_shapes, context)
        return replace(_build_explanation(context, node), evidence="syntax", confirm=confirm)
    return None


def _has_inexact_integer(node: TimelineNode) -> bool:
    """Return whether `node` computes a whole Python float, which has a rounding error once converted."""
    return any(
        pair.eager and pair.eager.type == "float" and float(pair.eager.text).is_integer()
        for pair in node.pairs
        if pair.comparison and pair.comparison.status != "same" and pair.static and pair.static.dtype == "float32"
    )


def _build_explanation(context: DiagnosisContext, node: TimelineNode) -> Explanation:
    return Explanation(
        Cause.DTYPE,
        "This line computes with a dynamic dimension and a float. Python does so in float64 and the program in "
        f"float32, and at this size the two round to different results. {context.symptom}",
        advice.USE_INTEGER_ARITHMETIC,
        node.statement.span,
    )
