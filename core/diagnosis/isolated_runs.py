"""The experiment that runs one operation, or one compound statement, without the rest of the model."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..analysis.alignment import TimelineNode, ValuePair
from ..analysis.comparison import compare_values
from ..analysis.run_comparison import RunComparison
from ..engines.isolated_operations import OPERATION_FILE_PREFIX, Breakpoint, IsolationRequest
from ..source.operations import Operation, OperationList, split_statements, wrap_construct
from ..source.statements import find_accesses
from .context import DiagnosisContext


class IsolatedFault(NamedTuple):
    """An operation that is faulty when it runs alone."""

    operation: Operation
    # "failure": it fails as the model does. "mismatch": its eager and static results differ. "nondeterministic": it
    # involves no tensor, and two eager runs differ. "layout": its eager result depends on the memory layout.
    kind: Literal["failure", "mismatch", "nondeterministic", "layout"]
    pair: ValuePair | None = None  # the first mismatch


def find_faulty_operation(context: DiagnosisContext) -> IsolatedFault | None:
    """Run each operation of the root statement alone. Return the one that reproduces the failure, or else differs."""
    faults = list(_run_alone(context, context.node, split_statements(context.get_code().statements)))
    return next((fault for fault in faults if fault.kind == "failure"), next(iter(faults), None))


def is_construct_faulty(context: DiagnosisContext, header: TimelineNode) -> bool:
    """Return whether the outermost compound statement around `header` has the root's symptom when it runs alone."""
    outermost = [header, *context.dependence.get_enclosing_headers(header)][-1]
    evaluations = (node for node in context.run_comparison.timeline.nodes if node.context is outermost.context)
    header = next((node for node in evaluations if node.statement.span == outermost.statement.span), outermost)
    function = header.statement.function
    definitions = context.sources[function.file].nodes.get(function.line, ()) if function else ()
    body: list[ast.stmt] = next((getattr(definition, "body", []) for definition in definitions), [])
    position = next((index for index, node in enumerate(body) if (node.end_lineno or 0) >= header.statement.line), None)
    if position is None:
        return False
    # The converter turns the statements after a `return` into a branch, so they are part of that construct.
    has_return = any(isinstance(node, ast.Return) for node in ast.walk(body[position]))
    end = len(body) if has_return else position + 1
    later_names = {chain[0] for chain in find_accesses(list(body[end:]))[0]}
    return _reproduces_symptom(context, header, body[position:end], later_names)


def is_statement_faulty(context: DiagnosisContext) -> bool:
    """Return whether the root, a simple statement, has its symptom when it runs alone."""
    names = {chain[0] for chain in (*context.statement.writes, *context.statement.mutations)}
    return _reproduces_symptom(context, context.node, context.get_code().statements, names)


def _reproduces_symptom(
    context: DiagnosisContext, node: TimelineNode, statements: list[ast.stmt], observed_names: set[str]
) -> bool:
    """Run `statements`, which start at `node`, as one function. It returns those of `observed_names` that it sets."""
    reads, writes, mutations = find_accesses(list(statements))
    names = {chain[0] for chain in (*reads, *writes)}
    inputs = {
        write.name
        for earlier in context.run_comparison.timeline.nodes[: node.index]
        if earlier.eager and earlier.context.activation is node.context.activation
        for write in earlier.eager.writes
        if write.name in names
    }
    outputs = observed_names & {chain[0] for chain in (*writes, *mutations) if len(chain) == 1}
    faults = _run_alone(context, node, wrap_construct(statements, sorted(inputs), outputs)) if statements else ()
    # A root after `statements` can fail because of a value that they compute incorrectly.
    is_root_later = statements and context.statement.line > (statements[-1].end_lineno or 0)
    expected_kind = "failure" if context.fails_at_root and not is_root_later else "mismatch"
    return any(fault.kind == expected_kind for fault in faults)


def _run_alone(context: DiagnosisContext, node: TimelineNode, operation_list: OperationList) -> Iterator[IsolatedFault]:
    request = _build_request(context, node, operation_list) if operation_list.operations else None
    if request is None:
        return
    comparison = context.run_isolated(request)
    for index, operation in enumerate(operation_list.operations):
        call = request.call + index
        mismatches = (output.pair for output in comparison.mismatches if output.is_returned and output.call == call)
        if pair := _find_layout_mismatch(comparison, call):
            yield IsolatedFault(operation, "layout", pair)
        elif pair := next(mismatches, None):
            is_python_value = pair.name.startswith("output['python_value']")
            yield IsolatedFault(operation, "nondeterministic" if is_python_value else "mismatch", pair)
        elif _reproduces_failure(context, comparison, call, operation):
            yield IsolatedFault(operation, "failure")


def _reproduces_failure(context: DiagnosisContext, comparison: RunComparison, call: int, operation: Operation) -> bool:
    actual, expected = comparison.unprobed.failure, context.failure
    if not (actual and expected and context.fails_at_root and actual.call == call and call in comparison.eager.results):
        return False
    # An operation such as a `Sequential` can call back into the model, whose own code is then at fault.
    fails_in_model = any(not frame.file.startswith(OPERATION_FILE_PREFIX) for frame in actual.frames)
    is_same_error = (actual.kind, actual.error_type) == (expected.kind, expected.error_type)
    return is_same_error and (operation.kind == "construct" or not fails_in_model)


def _find_layout_mismatch(comparison: RunComparison, call: int) -> ValuePair | None:
    """Compare the eager result of a store into the model's tensor with that of a store into a contiguous copy."""
    outputs = dict(result.outputs) if (result := comparison.eager.results.get(call)) else {}
    in_model, contiguous = outputs.get("output['in_model']"), outputs.get("output['result'][0]")
    if not (in_model and contiguous):
        return None
    pair = ValuePair("output", "output", in_model, contiguous, compare_values(in_model, contiguous, comparison.store))
    return pair if pair.is_mismatch else None


def _build_request(
    context: DiagnosisContext, node: TimelineNode, operation_list: OperationList
) -> IsolationRequest | None:
    """Return the request for the operations of `node`, or None if the eager model cannot supply their operands."""
    if node.statement.function is None or node.event.role not in ("statement", "header"):
        return None
    if node.eager:
        return IsolationRequest(node.event.call, _build_breakpoint(context, node), operation_list)
    # Conversion also runs the branches that the eager model does not take.
    timeline, outer = context.run_comparison.timeline, node
    while not (header := _find_eager_header(context, outer)):
        if (caller := timeline.get_caller(outer.context)) is None:
            return None
        outer = caller
    prelude_nodes = [
        earlier
        for earlier in timeline.static_order
        if earlier.context is outer.context and earlier.statement.kind == "simple" and earlier.eager is None
        if earlier.statement.line < outer.statement.line and earlier.statement.is_nested_in(header.statement)
        if set(earlier.statement.branches) <= set(outer.statement.branches)
    ]
    prelude = [statement for earlier in prelude_nodes for statement in context.get_code(earlier).statements]
    if outer is not node:
        calls = context.get_code(outer).find_nodes(ast.Call)
        prelude += [ast.Expr(call) for call in calls]
    return IsolationRequest(
        header.event.call,
        _build_breakpoint(context, header),
        operation_list,
        "\n".join(map(ast.unparse, prelude)),
        None if outer is node else Breakpoint(node.statement),
    )


def _find_eager_header(context: DiagnosisContext, node: TimelineNode) -> TimelineNode | None:
    return next((header for header in context.dependence.get_enclosing_headers(node) if header.eager), None)


def _build_breakpoint(context: DiagnosisContext, node: TimelineNode) -> Breakpoint:
    executions = [
        other
        for other in context.run_comparison.timeline.eager_order
        if (other.event.call, other.event.role) == (node.event.call, node.event.role)
        and other.statement.span == node.statement.span
    ]
    return Breakpoint(node.statement, executions.index(node))
