"""The first sentence of a report: what was compared, and the result."""

from __future__ import annotations

from ..analysis.run_comparison import FROZEN, RunComparison
from ..engines.run_kind import EAGER
from .scheduler import RunScheduler


def build_summary(scheduler: RunScheduler, comparison: RunComparison) -> str:
    """Return the summary of `comparison`, the one that decides the verdict."""
    framework, call_count = scheduler.target_context.framework, len(comparison.calls)
    name, phrase, engine = f"`{scheduler.target_context.name}`", comparison.run_kind.phrase, f"on {framework.title}"
    if comparison.fresh_programs:
        phrase = "with its cached program"
    elif not comparison.converts_target:
        phrase = "with only its `to_static` functions converted"
    elif comparison.run_kind.is_full_graph and framework.is_paddle:
        engine += " with `full_graph=True`"

    if failure := comparison.failure:
        phrases = {"eager": EAGER.phrase, "backward": f"in its backward pass {phrase}"}
        if comparison.eager.failure:
            phrases["backward"] = f"in its backward pass {EAGER.phrase}"
        if comparison.run_kind.is_full_graph and comparison.converts_target:
            phrases["conversion"] = "to convert"
        return (
            f"{name} fails {phrases.get(failure.phase, phrase)} {engine}, in call {failure.call + 1} of {call_count}."
        )
    if comparison.latent_chain and comparison.mismatches[0].is_gradient:
        return f"{name} agrees in these calls {phrase} {engine}, but its backward pass lacks a path."
    if comparison.latent_chain:
        pair = comparison.mismatches[0].pair
        fault = f"`{pair.name}`, which is frozen" if pair.variable == FROZEN else f"a lost write to `{pair.name}`"
        return f"{name} agrees in these calls {phrase} {engine}, but its results depend on {fault}."
    if mismatches := comparison.mismatches:
        if any(output.is_returned for output in mismatches):
            effect, call = "gives other results", mismatches[0].call
        elif state := next((output for output in mismatches if output.is_state), None):
            effect, call = f"leaves another value in `{state.pair.name}`", state.call
        else:
            effect, call = "gives other gradients", mismatches[0].call
        return f"{name} {effect} {phrase} {engine}, first in call {call + 1} of {call_count}."

    resized_count = sum(bool(call.shapes) for call in comparison.trial_calls)
    calls_text = f"{call_count + len(comparison.trial_calls) - resized_count} calls"
    if resized_count:
        calls_text += f" and {resized_count} more at other sizes"
    compared = "output and gradient" if scheduler.options.grad else "output"
    caveat = "" if framework.is_paddle else " This proves nothing about Paddle."
    return f"Every {compared} of {name} agrees {phrase} {engine}, in {calls_text}.{caveat}"
