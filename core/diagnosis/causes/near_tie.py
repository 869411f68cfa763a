"""A rounding error in the inputs changes the result of a discontinuous op, such as a comparison."""

from __future__ import annotations

from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation


def explain_near_tie(context: DiagnosisContext) -> Explanation | None:
    """Explain a mismatch that disappears when the root's ops run on the eager inputs."""
    if not context.run_comparison.is_error_inherited.get(context.root.node):
        return None
    return Explanation(
        Cause.NEAR_TIE,
        "This line's inputs differ only by rounding error, which changes its result, as `argmax` or a comparison "
        "does at a near tie. With the eager inputs, the program's ops here give the eager result, so the conversion "
        f"is not at fault. {context.symptom}",
        advice.ADD_MARGIN,
        evidence="experiment",
    )
