"""The forward pass matches, but a gradient differs or the backward pass fails."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import chain

from ...analysis.alignment import TimelineNode, ValuePair
from ...analysis.dependence import Origin
from ...analysis.fault_localization import RootCause, get_attribute_paths
from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...recording.events import Event, ValueInfo
from ...recording.run import REACHED, UNREACHED
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import AUTOGRAD_METHODS, is_autograd_function
from ..patches import host, memory
from ..search_limits import MAX_GRADIENT_PATH_NODES
from .aliasing import get_mutated_tensor_names
from .engine_errors import explain_missing_gradient_op
from .layer_state import get_state_writes
from .wrapped_program import explain_call_after_no_grad, explain_stale_program, find_call_after_no_grad


def find_root(
    run_comparison: RunComparison, gradients: list[tuple[TimelineNode, ValuePair]], call: int
) -> RootCause | None:
    """Return the statement with the strongest evidence of causing the gradient fault in `call`, or None."""
    if (pair := _find_zero_for_none(run_comparison)) and (header := _find_untaken_branch(run_comparison, call, pair)):
        return RootCause(header, (Origin(header),))
    exit_node = run_comparison.exit_nodes.get(call)
    upstream = run_comparison.dependence.iter_upstream(exit_node, MAX_GRADIENT_PATH_NODES) if exit_node else ()
    path_nodes = sorted(upstream, key=lambda node: node.index)
    statements = [node for node in path_nodes if node.event.role in ("statement", "exit")]
    mismatch_sources = _find_gradient_mismatch_sources(run_comparison, statements, gradients, call)
    stop_gradient_nodes = (
        node
        for node in statements
        if _find_stop_gradient_mismatch(node) and not (node.static and node.static.graph_depth)
    )
    loop = next(_find_graph_loops(run_comparison, statements), None)
    stop_gradient_node = next(stop_gradient_nodes, None)
    if stop_gradient_node and not (loop and loop.index < stop_gradient_node.index):
        node = find_call_after_no_grad(run_comparison, stop_gradient_node) or stop_gradient_node
    else:
        call_nodes = [node for node in run_comparison.timeline.nodes if node.event.call == call and node.eager]
        late_flags = [node for node in call_nodes if _stops_used_gradient(node, call_nodes)]
        readers = mismatch_sources or statements
        overwrites = [node for node in call_nodes if _find_overwritten_state(node, readers)]
        likely_sources = [node for node in mismatch_sources if get_mutated_tensor_names(node) or _calls_autograd(node)]
        autograd_calls = filter(_calls_autograd, call_nodes)
        inplace_writers = filter(get_mutated_tensor_names, statements)
        candidates = chain(
            late_flags, overwrites, likely_sources, autograd_calls, mismatch_sources[::-1], inplace_writers
        )
        node = loop or next(candidates, exit_node)
    return node and RootCause(node, (Origin(node),), causes_failure=run_comparison.failure is not None)


def _find_zero_for_none(run_comparison: RunComparison) -> ValuePair | None:
    """Return the first gradient mismatch, if each of them is None eagerly and all zeros once converted."""
    pairs, store = [output.pair for output in run_comparison.mismatches if output.is_gradient], run_comparison.store
    is_zero_for_none = (
        eager_value
        and eager_value.is_none
        and static_value
        and static_value.dtype
        and static_value.key
        and not store.read(static_value.key).any()
        for _, _, eager_value, static_value, _ in pairs
    )
    return pairs[0] if pairs and all(is_zero_for_none) else None


def _find_untaken_branch(run_comparison: RunComparison, call: int, pair: ValuePair) -> TimelineNode | None:
    """Return the data-dependent `if` around a statement that uses the tensor of `pair` and did not run in `call`."""
    name = _get_tensor_name(pair.name)
    nodes = [node for node in run_comparison.timeline.nodes if node.event.call == call]
    headers = {node.statement.span: node for node in nodes if node.statement.span in run_comparison.graph_headers}
    executed = {node.statement.span for node in nodes}
    for site in run_comparison.sites:
        if site.statement.span not in executed and _uses_tensor(site, name):
            spans = (Span(site.statement.file, line) for line, _ in reversed(site.statement.branches))
            if header := next(filter(None, map(headers.get, spans)), None):
                return header
    return next(iter(headers.values()), None)


def _get_tensor_name(gradient_name: str) -> str:
    return gradient_name.removeprefix("grad(").removesuffix(")")


def _uses_tensor(event: Event, name: str) -> bool:
    """Return whether the statement reads the parameter `name`, or a layer that contains it."""
    return any(name == path or name.startswith(f"{path}.") for path in get_attribute_paths(event))


def _is_constant(value_info: ValueInfo) -> bool:
    return value_info.stop_gradient is not False  # None for a Python or NumPy value


def _find_stop_gradient_mismatch(node: TimelineNode) -> ValuePair | None:
    for pair in node.pairs:
        eager_value, static_value = pair.eager, pair.static
        if eager_value and static_value and static_value.is_tensor and "float" in (static_value.dtype or ""):
            if _is_constant(eager_value) != _is_constant(static_value):
                return pair
    return None


def _find_graph_loops(run_comparison: RunComparison, statements: list[TimelineNode]) -> Iterator[TimelineNode]:
    """Yield the headers of the data-dependent loops that a gradient must pass through."""
    for node in statements:
        if any(pair.eager and pair.eager.stop_gradient is False for pair in node.pairs):
            caller: TimelineNode | None = node
            while caller:
                for header in run_comparison.dependence.get_enclosing_headers(caller):
                    if header.statement.is_loop and header.statement.span in run_comparison.graph_headers:
                        yield header
                caller = run_comparison.timeline.get_caller(caller.context)


def _stops_used_gradient(node: TimelineNode, call_nodes: list[TimelineNode]) -> bool:
    """Return whether `node` assigns `stop_gradient` of a tensor that an earlier statement read with a gradient."""
    names = {".".join(names[:-1]) for names in node.statement.writes if names[-1] == "stop_gradient"}
    if not (names and node.event.role == "statement"):
        return False
    identities = {write.value_info.identity for write in node.event.writes if write.value_info.is_tensor}
    return any(
        read.value_info.stop_gradient is False
        and (read.value_info.identity in identities or (read.name in names and earlier.context is node.context))
        for earlier in call_nodes
        if earlier.index < node.index
        for read in earlier.event.reads
    )


def _find_overwritten_state(node: TimelineNode, readers: list[TimelineNode]) -> str | None:
    """Return the tensor attribute that `node` assigns after one of `readers` used it, or None."""
    for write in get_state_writes(node):
        reads = (read for reader in readers if reader.index < node.index for read in reader.event.reads)
        if any(read.locations[-1] == write.location and read.value_info.is_tensor for read in reads):
            return write.name
    return None


def _calls_autograd(node: TimelineNode) -> bool:
    """Return whether `node` calls a function or a tensor method that computes gradients, or applies a `PyLayer`."""
    values = {read.name: read.value_info for read in node.event.reads}
    for *owner_names, name in node.statement.reads:
        owner = values.get(".".join(owner_names))
        if owner and (name in AUTOGRAD_METHODS if owner.is_tensor else (owner.kind, name) == ("callable", "apply")):
            return True
    return any(value.kind == "callable" and is_autograd_function(value.text) for value in values.values())


def _find_gradient_mismatch_sources(
    run_comparison: RunComparison,
    statements: list[TimelineNode],
    gradients: list[tuple[TimelineNode, ValuePair]],
    call: int,
) -> list[TimelineNode]:
    """Return the statements whose result has a matching gradient, and that have an input whose gradient differs."""
    mismatches = {(node, pair.variable) for node, pair in gradients if pair.is_mismatch}
    names = [
        _get_tensor_name(output.pair.name)
        for output in run_comparison.mismatches
        if output.is_gradient and output.call == call
    ]

    def has_mismatching_input(node: TimelineNode) -> bool:
        for origin in run_comparison.dependence.get_inputs(node):
            is_argument = origin.node.event.enters_target
            if (origin.node, origin.variable) in mismatches or (is_argument and origin.variable in names):
                return True
        return any(_uses_tensor(node.event, name) for name in names)

    mismatching_nodes = {node for node, _ in mismatches}
    return [
        node
        for node in statements
        if node not in mismatching_nodes and node.event.role == "statement" and has_mismatching_input(node)
    ]


def _find_reached_activation(context: DiagnosisContext, mismatch: ValuePair | None) -> str | None:
    """Return the name of an activation from before the calls that only the static backward pass reaches."""
    # The gradients of the activation's own inputs differ too, and come first.
    for pair in (mismatch, *(output.pair for output in context.run_comparison.mismatches)):
        if pair and pair.static and pair.static.text == repr(REACHED):
            return _get_tensor_name(pair.name)
    result = context.run_comparison.eager.results.get(context.call)
    unreached = (name for name, value_info in result.gradients if value_info.text == repr(UNREACHED)) if result else ()
    program_inputs = {
        value.name for program in context.run_comparison.unprobed.programs for value in program.parameters
    }
    names = (name for name in map(_get_tensor_name, unreached) if name.removeprefix("self.") in program_inputs)
    return next(names, None) if context.failure else None


def _is_inference_program(context: DiagnosisContext) -> bool:
    """Return whether the target's layer is in eval mode, and no tensor has a gradient once converted."""
    layer = context.target_context.debug_target.layers.get("")
    result = context.run_comparison.unprobed.results.get(context.call)
    if layer is None or layer.training or not (result and result.gradients):
        return False
    return not any(value_info.is_tensor for _, value_info in result.gradients)


def _creates_gradient_graph(context: DiagnosisContext) -> bool:
    return any(keyword.arg == "create_graph" for keyword in context.get_code().find_nodes(ast.keyword))


def explain_gradient_fault(context: DiagnosisContext) -> Explanation:
    """Explain the gradient mismatch or the failure of the backward pass."""
    mismatch = next((output.pair for output in context.run_comparison.mismatches if output.is_gradient), None)
    symptom = f"`{mismatch.name}` is {mismatch.note}." if mismatch else "The backward pass fails."
    if explanation := explain_stale_program(context) or explain_missing_gradient_op(context.failure):
        return explanation
    if activation_name := _find_reached_activation(context, mismatch):
        return Explanation(
            Cause.GRADIENT,
            f"`{activation_name}` is left from an earlier computation, and the program takes it as an input. The "
            "static backward pass therefore continues into the old autograd graph, and fails if that graph has been "
            "freed. The eager backward pass does not reach it.",
            advice.STORE_DETACHED,
        )
    if _is_inference_program(context):
        return Explanation(
            Cause.GRADIENT,
            f"The layer is in eval mode, for which Paddle builds a program with no backward pass. {symptom}",
            advice.ENABLE_TRAIN_MODE,
            context.target_context.definition,
        )
    if zero_for_none := _find_zero_for_none(context.run_comparison):
        return Explanation(
            Cause.GRADIENT,
            f"`{zero_for_none.name}` is None eagerly, since no result of call {context.call + 1} depends on it, but "
            "all zeros once converted. An optimizer skips a parameter whose gradient is None, and applies momentum "
            "and weight decay to one whose gradient is zero.",
            advice.FREEZE_UNUSED_TENSOR,
        )
    stop_gradient_nodes = (node for node in context.run_comparison.timeline.nodes if _find_stop_gradient_mismatch(node))
    if not context.run_comparison.converts_target and any(
        find_call_after_no_grad(context.run_comparison, node) is context.root.node for node in stop_gradient_nodes
    ):
        return explain_call_after_no_grad(symptom)
    if not context.run_comparison.converts_target and _creates_gradient_graph(context):
        return Explanation(
            Cause.GRADIENT,
            f"This line differentiates a wrapped function, whose program has no second derivative. {symptom}",
            advice.WRAP_DIFFERENTIATING_FUNCTION,
        )
    if context.statement.is_loop:
        return Explanation(
            Cause.GRADIENT,
            f"This loop's iteration count depends on a tensor, and such a loop has no working backward pass. {symptom}",
            advice.UNROLL_LOOP,
        )
    if (stop_gradient_pair := _find_stop_gradient_mismatch(context.root.node)) and stop_gradient_pair.eager:
        if not _is_constant(stop_gradient_pair.eager):
            message = (
                f"Eagerly a gradient flows back through `{stop_gradient_pair.name}`, but in the graph none does. "
                f"{symptom}"
            )
            return Explanation(Cause.GRADIENT, message, advice.REPLACE_API)
        detach_result = (
            memory.append_to_value(".detach()")
            if stop_gradient_pair.name == "return"
            else memory.detach_variable(stop_gradient_pair.name)
        )
        rewrites = (host.replace_host_read_with_detach, memory.replace_stop_gradient_with_detach, detach_result)
        return Explanation(
            Cause.GRADIENT,
            f"Eagerly no gradient flows back through `{stop_gradient_pair.name}`, but in the graph one does. {symptom}",
            advice.DETACH_RESULT,
            repairs=[context.build_repair(rewrite) for rewrite in rewrites],
        )
    return _explain_statement(context, symptom)


def _explain_statement(context: DiagnosisContext, symptom: str) -> Explanation:
    """Explain the root by what it does to the tensors that the backward pass reads."""
    readers = [node for node in context.preceding_nodes if node.event.call == context.call]
    if context.get_code().sets_stop_gradient:
        description = "Eagerly, `stop_gradient` affects only the later uses of a tensor. In a program it affects all."
        fix, repair = advice.DETACH_INSTEAD_OF_FLAG, context.build_repair(memory.replace_stop_gradient_with_detach)
    elif name := _find_overwritten_state(context.node, readers):
        description = f"Once converted, this line overwrites `{name}` before the backward pass reads its old value."
        fix = advice.CLONE_OLD_VALUE.format(name=name)
        repair = context.build_repair(
            (memory.clone_attribute_reads(name), context.get_statements_in_function(context.node))
        )
    elif get_mutated_tensor_names(context.node):
        description = "The forward values match, and the gradient mismatch starts at this in-place write."
        fix, repair = advice.ASSIGN_NEW_TENSOR, context.build_repair(memory.replace_inplace_calls)
    else:
        description = "The forward values match, and the gradient fault starts at this line."
        fix, repair = "" if context.statement.kind == "def" else advice.REPLACE_API, None
    return Explanation(Cause.GRADIENT, f"{description} {symptom}", fix, repairs=[repair])
