"""Advisory findings, which do not change the verdict "match" because every computed value is correct."""

from __future__ import annotations

from collections.abc import Iterator

from ..analysis.comparison import describe_value
from ..analysis.result_types import is_type_changed
from ..analysis.run_comparison import RunComparison
from ..base.causes import Cause
from ..base.span import Span
from ..report.model import Finding
from . import advice


def find_advisories(run_comparison: RunComparison, definition: Span) -> Iterator[Finding]:
    """Yield the advisory findings of `run_comparison`. `definition` is the location of the target's `def`."""
    yield from _find_stored_graph_values(run_comparison)
    yield from _find_changed_result_types(run_comparison, definition)
    yield from _find_sparse_gradients(run_comparison, definition)


def _find_sparse_gradients(run_comparison: RunComparison, definition: Span) -> Iterator[Finding]:
    if not any(output.is_gradient for output in run_comparison.outputs):
        return
    ops = (op for program in run_comparison.unprobed.programs for op in program.body.walk_ops())
    for span in dict.fromkeys(
        op.span or definition for op in ops if op.kind == "pd_op.embedding" and op.attrs.get("sparse")
    ):
        yield Finding(
            *span,
            Cause.GRADIENT,
            "With `sparse=True` the eager gradient of this embedding has only the rows that were read. Once converted "
            "it has the same values, but is dense, so an optimizer with `lazy_mode=True` updates every row.",
            advice.USE_DENSE_GRADIENT,
            fault=False,
        )


def _find_stored_graph_values(run_comparison: RunComparison) -> Iterator[Finding]:
    writes = run_comparison.probed.find_stored_graph_values() if run_comparison.probed else ()
    for span, name in {site.statement.span: write.name for site, write in writes}.items():
        yield Finding(
            *span,
            Cause.LAYER_STATE,
            f"After a converted call `{name}` contains a graph value, which has no data. No result depends on it, but "
            "code that reads it later fails.",
            advice.RETURN_TO_CALLER,
            fault=False,
        )


def _find_changed_result_types(run_comparison: RunComparison, definition: Span) -> Iterator[Finding]:
    for call, pair in (
        output for output in run_comparison.outputs if output.is_returned and is_type_changed(output.pair)
    ):
        if pair.eager and pair.static and pair.eager.type != "Size":
            exit_node = run_comparison.exit_nodes.get(call)
            static_description = describe_value(pair.static) if pair.static.dtype else f"a `{pair.static.type}`"
            yield Finding(
                *(exit_node.statement.span if exit_node else definition),
                Cause.RESULT_TYPE,
                f"`{pair.name}` has type `{pair.eager.type}` eagerly, but is {static_description} of equal value once "
                "converted.",
                advice.CONVERT_RESULT,
                fault=False,
            )
            return
