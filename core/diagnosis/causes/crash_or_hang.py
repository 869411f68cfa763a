"""The worker process crashed, or the run exceeded its timeout."""

from __future__ import annotations

from ...analysis.alignment import TimelineNode
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import is_program_guard


def explain_crash_or_hang(context: DiagnosisContext) -> Explanation | None:
    """Explain a crash or a timeout at the statement that was running."""
    failure = context.failure
    if failure is None or failure.kind == "error":
        return None
    phase_name = {"eager": "The eager run", "conversion": "Conversion", "backward": "The backward pass"}.get(
        failure.phase, "The static run"
    )
    location = context.root.chain[-1].node.statement.span
    first_mismatch = (
        ""
        if context.fails_at_root
        else f" The first mismatch is at {context.format_location(context.node)}. {context.symptom}"
    )
    if failure.kind == "crash":
        message = f"{phase_name} crashed here: {failure.reason}."
    else:
        message = f"{phase_name} was stopped at this line: {failure.reason}."
    node = context.root.chain[-1].node
    observation, fix = ("", "") if failure.phase == "eager" else _find_known_hazard(context, node)
    if failure.kind == "hang" and not fix:
        fix = advice.INCREASE_TIMEOUT
        if node.event.role == "iteration" and node.eager is None:
            observation, fix = "The converted loop runs more iterations than the eager one.", ""
    return Explanation(Cause(failure.kind), f"{message} {observation}{first_mismatch}", fix, location)


def _find_known_hazard(context: DiagnosisContext, node: TimelineNode) -> tuple[str, str]:
    """Return a recorded fact about `node` that is known to crash or hang Paddle, and its fix; or empty strings."""
    headers = (node, *context.dependence.get_enclosing_headers(node))
    if any(is_program_guard(name) for header in headers for name in context.get_callable_names(header)):
        return "`program_guard` puts ops into another program.", advice.REMOVE_PROGRAM_GUARD
    values = [(read.name, read.static) for read in context.get_reads(node) if read.static]
    reads_graph_value = any(value.is_in_graph for _, value in values)
    for name, value in values:
        if value.kind == "graph-list":
            observation = f"`{name}` is a tensor array, and Python iteration over it does not terminate."
            return observation, advice.STACK_TENSOR_ARRAY.format(name=name)
        if value.kind == "array" and reads_graph_value:
            return f"The line combines the NumPy array `{name}` with a graph value.", advice.CONVERT_ARRAY.format(
                name=name
            )
        if value.kind == "tensor" and node.static and not node.static.rewritten:
            observation = f"`{name}` is an eager tensor, in a function that Paddle does not rewrite."
            return observation, advice.PASS_EAGER_TENSOR.format(name=name)
    dynamic_name = next((name for name, value in values if None in (value.shape or ())), None)
    if dynamic_name and context.target_context.has_dynamic_dimensions and context.is_fixed_by_rerun(use_spec=False):
        return f"`{dynamic_name}` has a dynamic dimension, and the model runs without the spec.", advice.FIX_DIMENSION
    return "", ""
