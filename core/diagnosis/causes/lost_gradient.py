"""The user's loop uses a gradient that Paddle has discarded, or that a program cannot compute."""

from __future__ import annotations

from ...base.causes import Cause
from ...engines.live_calls import LostGradient
from ...report.model import Finding


def build_lost_gradient_finding(lost_gradient: LostGradient) -> Finding:
    """Return the finding for `lost_gradient`, at the line of the loop that causes it."""
    if lost_gradient.kind == "accumulated":
        message = (
            "This call builds a new program, as for a short last batch. Paddle then discards the gradients that were "
            f"accumulated, such as that of `{lost_gradient.name}`, and the next update is made without them."
        )
        fix = "Give `to_static` an `input_spec` with a dynamic batch size, or use `drop_last=True`."
    else:
        message = (
            "This line differentiates a wrapped function, and a later backward pass uses the result. A program has no "
            "second derivative, so that backward pass fails or omits the term."
        )
        fix = "Wrap the function that calls `paddle.grad`, instead of the model that it differentiates."
    return Finding(*lost_gradient.location, Cause.GRADIENT, message, fix)
