"""The program lacks a path of the backward pass, because of a late `stop_gradient` or a data-dependent loop."""

from __future__ import annotations

from ...analysis.alignment import ValuePair
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..patches import memory


def explain_late_stop_gradient(context: DiagnosisContext, pair: ValuePair) -> Explanation:
    """Explain `pair`, the lost gradient. The root's chain ends at the statement that uses the tensor."""
    use_location = context.format_location(context.root.chain[-1].node)
    if context.statement.is_loop:
        return Explanation(
            Cause.GRADIENT,
            f"This loop is data-dependent, and such a loop has no backward pass. Its result is used at "
            f"{use_location}, and `{pair.name}` is {pair.note}. The gradients of these calls are within the tolerance "
            "without that path.",
            advice.UNROLL_LOOP,
        )
    return Explanation(
        Cause.GRADIENT,
        "Eagerly, `stop_gradient` affects only the later uses of a tensor. In a program it also cuts the earlier use "
        f"at {use_location}: `{pair.name}` is {pair.note}. The gradients of these calls are within the tolerance "
        "without that path.",
        advice.DETACH_INSTEAD_OF_FLAG,
        repairs=[context.build_repair(memory.replace_stop_gradient_with_detach)],
    )
