"""The outputs match, but a state variable has a different value after a call."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.alignment import ValuePair
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from . import rules
from .argument_item import explain_argument_item

_NOUNS = {"parameter": "parameter", "buffer": "buffer", "argument": "caller's argument", "tensor": "tensor"}


def explain_state_mismatch(context: DiagnosisContext, pair: ValuePair) -> list[Explanation]:
    """Return the ranked candidates for `pair`, the mismatch of a state variable, at the root cause of `context`."""
    if pair.variable == "item":
        return [explain_argument_item(context, pair)]
    if pair.variable == "gradient":
        return [_explain_discarded_gradient(context, pair)]
    if pair.variable == "argument" and not _is_changed_eagerly(context, pair):
        message = (
            f"The program overwrites the caller's `{pair.name}`, which the eager code does not: it is {pair.note}. "
            "Paddle reuses the memory of a value that may be the argument itself, such as the result of a branch."
        )
        return [Explanation(Cause.ALIASING, message, advice.COPY_ARGUMENT.format(name=pair.name))]
    effect = f"The outputs match, but after the call the {_NOUNS[pair.variable]} `{pair.name}` is {pair.note}."
    return [
        replace(candidate, message=effect if candidate.cause == Cause.UNKNOWN else f"{candidate.message} {effect}")
        for candidate in rules.rank_candidates(context)
    ]


def _is_changed_eagerly(context: DiagnosisContext, pair: ValuePair) -> bool:
    state = (value for result in context.run_comparison.eager.results.values() for value in result.state)
    return any(value.is_changed for value in state if (value.kind, value.name) == (pair.variable, pair.name))


def _explain_discarded_gradient(context: DiagnosisContext, pair: ValuePair) -> Explanation:
    message = f"After the forward pass of call {context.call + 1}, the accumulated `{pair.name}` is {pair.note}."
    if context.reuses_program or not (pair.static and pair.static.is_none):
        return Explanation(Cause.GRADIENT, message, advice.CHANGE_GRADIENTS_OUTSIDE)
    return Explanation(
        Cause.GRADIENT,
        f"{message} That call builds a new program, and Paddle then discards the gradients of its parameters.",
        advice.USE_DYNAMIC_SPEC,
    )
