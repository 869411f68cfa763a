"""The rules for the forward pass, in priority order."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ...base.causes import Cause
from ..context import DiagnosisContext, Explanation
from . import (
    aliasing,
    branch_mismatch,
    container,
    converter_fault,
    crash_or_hang,
    dtype,
    dynamic_dim,
    engine_errors,
    escape,
    frozen_value,
    host_read,
    isolated_operation,
    jumps,
    layer_state,
    merged_none,
    mode_switch,
    near_tie,
    size_rounding,
    spec_mismatch,
    type_test,
    unsupported_syntax,
    wrapped_program,
)

# Among candidates with equally strong evidence the first one wins, so rules for more specific faults come first.
RULES: tuple[Callable[[DiagnosisContext], Iterable[Explanation] | Explanation | None], ...] = (
    crash_or_hang.explain_crash_or_hang,
    wrapped_program.explain_stale_program,
    near_tie.explain_near_tie,
    engine_errors.explain_environment,
    engine_errors.explain_self_describing_error,
    jumps.explain_python_loop_condition,
    converter_fault.explain_transformation_error,
    escape.explain_result,
    spec_mismatch.explain_spec_mismatch,
    layer_state.explain_layer_state,
    mode_switch.explain_mode_switch,
    type_test.explain_type_test,
    container.explain_container_mutation,
    size_rounding.explain_size_rounding,
    merged_none.explain_merged_none,
    dynamic_dim.explain_dynamic_dimension,
    unsupported_syntax.explain_unsupported_syntax,
    jumps.explain_jump,
    branch_mismatch.explain_branch_mismatch,
    layer_state.explain_tensor_in_container,
    frozen_value.explain_frozen_value,
    dtype.explain_dtype_mismatch,
    host_read.explain_host_read,
    aliasing.explain_inplace_write,
    escape.explain_escaped_value,
    frozen_value.explain_cached_graph_value,
    layer_state.explain_stored_graph_value,
    layer_state.explain_attribute_in_loop,
    jumps.explain_return_in_loop,
    engine_errors.explain_branch_types,
    converter_fault.explain_converter_fault,
    jumps.explain_break_or_continue,
    aliasing.explain_earlier_write,
    frozen_value.explain_possible_draw,
)


def rank_candidates(context: DiagnosisContext) -> list[Explanation]:
    """Return the candidates of all rules, best evidence first. The first is reported if no repair passes."""
    candidates: list[Explanation] = []
    for candidate in _generate_candidates(context):
        # A rerun also removes the symptom of a more specific fault, so it proves nothing once one is established.
        if candidate.confirm and not any(earlier.is_established for earlier in candidates):
            if not candidate.confirm():
                continue
            candidate = replace(candidate, evidence="experiment")
        candidates.append(candidate)
    established = [candidate for candidate in candidates if candidate.is_established]
    suggested = [candidate for candidate in candidates if not candidate.is_established]
    if not established or (established[0].is_circumstantial and context.has_matching_inputs):
        established = _apply_isolation(context, established)
    return [*(established or [_explain_unknown(context)]), *suggested]


def _apply_isolation(context: DiagnosisContext, established: list[Explanation]) -> list[Explanation]:
    """Run the root's operations alone, and return `established` after the candidate that this proves, if any."""
    proved = isolated_operation.explain_faulty_operation(context, must_reproduce=bool(established))
    if established and proved and _is_same_fault(established[0], proved):  # the rule has the more specific message
        return [replace(established[0], evidence="experiment", is_circumstantial=False), *established[1:]]
    proved = proved or (None if established else isolated_operation.explain_faulty_statement(context))
    return [proved, *established] if proved else established


def _is_same_fault(candidate: Explanation, proved: Explanation) -> bool:
    subexpressions = list(ast.walk(candidate.expression)) if candidate.expression else []
    return proved.expression in subexpressions or candidate.cause == proved.cause


def _generate_candidates(context: DiagnosisContext) -> Iterator[Explanation]:
    for rule in RULES:
        result = rule(context)
        yield from [result] if isinstance(result, Explanation) else result or ()


def _explain_unknown(context: DiagnosisContext) -> Explanation:
    mismatch = next((output.pair for output in context.run_comparison.mismatches), None)
    output = f"`{mismatch.name}` is {mismatch.note}." if mismatch else ""
    message = f"This is the first statement with a mismatch that affects the result. {context.symptom or output}"
    if context.fails_at_root:
        message = "The converted model fails here."
    return Explanation(Cause.UNKNOWN, message, "", evidence="none")
