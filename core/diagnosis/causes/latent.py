"""The results match in these calls, and depend on a frozen value or on a lost write."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.alignment import ValuePair
from ...analysis.run_comparison import LOST
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from . import aliasing, frozen_value
from .late_stop_gradient import explain_late_stop_gradient


def explain_latent_fault(context: DiagnosisContext, pair: ValuePair) -> Explanation:
    """Explain the latent fault that `pair` describes, at the root cause of `context`."""
    if pair.variable == "grad":
        return explain_late_stop_gradient(context, pair)
    if pair.variable == LOST:
        fallback = Explanation(Cause.ALIASING, f"`{pair.name}` is {pair.note}.", advice.ASSIGN_NEW_TENSOR)
        explanation = aliasing.explain_inplace_write(context) or fallback
    else:
        variable_explanation = frozen_value.explain_frozen_value(context) if context.mismatches else None
        if variable_explanation and not variable_explanation.is_established:
            variable_explanation = None
        explanation = variable_explanation or frozen_value.explain_frozen_call(context, pair.name)
    result_location = context.format_location(context.root.chain[-1].node)
    consequence = f"The results match in these calls, but the value at {result_location} depends on it."
    return replace(explanation, message=f"{explanation.message} {consequence}", evidence="recording")
