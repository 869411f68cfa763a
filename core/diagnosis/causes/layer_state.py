"""`forward` creates a layer or parameter, or assigns a tensor to an attribute of a layer."""

from __future__ import annotations

from ...analysis.alignment import TimelineNode
from ...base.causes import Cause
from ...recording.events import Write
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..patches import memory
from .buffers import generate_buffer_repairs


def explain_layer_state(context: DiagnosisContext) -> Explanation | None:
    """Explain a root cause that depends on layer state that `forward` creates or assigns."""
    return _explain_parameter_creation(context) or _explain_state_assignment(context)


def explain_tensor_in_container(context: DiagnosisContext) -> Explanation | None:
    """Explain a root that reads a layer's list or dict in which an earlier call stored a tensor."""
    read_locations = {read.locations[-1] for read in context.node.event.reads if read.locations[-1].scope == "layer"}
    for node in context.preceding_nodes if context.reuses_program else ():
        for write in node.event.writes:
            if write.location in read_locations and any(value_info.is_tensor for _, value_info in write.leaves[1:]):
                return _explain_state(context, node, write.name)
    return None


def explain_stored_graph_value(context: DiagnosisContext) -> Explanation | None:
    """Explain a conversion that fails after reading a graph value that an earlier conversion stored."""
    probed = context.run_comparison.probed
    read_locations = {
        read.locations[-1] for site in context.run_comparison.sites if site.call == context.call for read in site.reads
    }
    for site, write in probed.find_stored_graph_values() if probed and context.failure else ():
        if site.call < context.call and write.location in read_locations:
            return Explanation(
                Cause.LAYER_STATE,
                f"Conversion stores a graph value in `{write.name}`, which the next conversion cannot use.",
                advice.COMPUTE_IN_EACH_CALL,
                site.statement.span,
            )
    return None


def explain_attribute_in_loop(context: DiagnosisContext) -> Explanation | None:
    """Explain a data-dependent loop that fails at its join, and whose body assigns a Python attribute of a layer."""
    if not (context.failure and context.failure.is_in_generated_code and context.statement.is_loop):
        return None
    for event in context.run_comparison.eager.events if context.fails_at_root else ():
        for write in event.writes if event.statement.is_nested_in(context.statement) else ():
            if write.location.scope == "layer" and write.value_info.kind == "number":
                return Explanation(
                    Cause.LAYER_STATE,
                    f"`{write.name}` is a Python attribute of a layer, and is assigned in the data-dependent loop at "
                    f"{context.format_location(context.node)}. Paddle cannot make it a variable of that loop.",
                    advice.USE_LOOP_TENSOR,
                    event.statement.span,
                    is_circumstantial=True,
                )
    return None


def _explain_parameter_creation(context: DiagnosisContext) -> Explanation | None:
    timeline = context.run_comparison.timeline
    creators = [node for node in timeline.nodes if node.eager and "parameter" in node.eager.data_requests]
    if not creators:
        return None
    upstream = set(context.dependence.iter_upstream(context.node))
    fails_to_run = context.failure and context.failure.phase == "run"
    for node in creators:
        while node.statement.is_in_constructor and (caller := timeline.get_caller(node.context)):
            node = caller
        if node in upstream or fails_to_run:
            created_name = next((f"`{write.name}`" for write in node.event.writes), "A layer or parameter")
            return Explanation(
                Cause.LAYER_STATE,
                f"{created_name} is created while `forward` runs. Eagerly that creates and initializes its "
                f"parameters; during conversion they are only declared, and are never initialized. {context.symptom}",
                advice.CREATE_IN_CONSTRUCTOR,
                node.statement.span,
                is_circumstantial=not (fails_to_run or node is context.node),
            )
    return None


def get_state_writes(node: TimelineNode) -> list[Write]:
    """Return the writes of `node` that store a tensor in an attribute of a layer."""
    return [write for write in node.event.writes if write.location.scope == "layer" and write.value_info.is_tensor]


def _explain_state_assignment(context: DiagnosisContext) -> Explanation | None:
    eager = context.node.eager
    tensor_identities = (
        {read.value_info.identity for read in eager.reads if read.value_info.is_tensor} if eager else set()
    )
    read_locations = {location for read in context.node.event.reads for location in read.locations}
    for node in (context.node, *context.preceding_nodes, *context.run_comparison.timeline.nodes):
        for write in get_state_writes(node):
            if node is context.node or write.location in read_locations:
                is_swap = node is context.node and write.location in read_locations and len(node.event.writes) > 1
                if is_swap and not context.failure and any(pair.variable != write.name for pair in context.mismatches):
                    return _explain_overwrite(context, node, node, write.name)
                if node is context.node and not (context.failure or context.reuses_program or write.in_place):
                    continue
                return _explain_state(context, node, write.name)
            reader = _find_old_value_reader(context, node, write, tensor_identities)
            if reader:
                return _explain_overwrite(context, node, reader, write.name)
    return None


def _explain_overwrite(context: DiagnosisContext, writer: TimelineNode, reader: TimelineNode, name: str) -> Explanation:
    return Explanation(
        Cause.LAYER_STATE,
        f"Eagerly, assigning to `{name}` binds a new tensor. Once converted it overwrites the old one in place, so "
        f"the variable that was bound to the old value at {context.format_location(reader)} has the new value. "
        f"{context.symptom}",
        advice.CLONE_OLD_VALUE.format(name=name),
        writer.statement.span,
        [context.build_repair((memory.clone_attribute_reads(name), [reader]))],
    )


def _find_old_value_reader(
    context: DiagnosisContext, writer: TimelineNode, write: Write, tensor_identities: set[int]
) -> TimelineNode | None:
    """Return the statement that bound the attribute's previous value to a variable that the root reads, or None."""
    if not writer.eager or writer.event.call != context.call or writer.index > context.root.node.index:
        return None
    for node in context.preceding_nodes:
        if node.eager and node.index < writer.index and node.event.call == context.call:
            if any(
                read.locations[-1] == write.location and read.value_info.identity in tensor_identities
                for read in node.eager.reads
            ):
                return node
    return None


def _explain_state(context: DiagnosisContext, writer: TimelineNode, name: str) -> Explanation:
    location = "here" if writer.statement.span == context.statement.span else f"at {context.format_location(writer)}"
    is_inplace = any(write.name == name and write.in_place for write in get_state_writes(writer))
    fix = advice.USE_ASSIGN if is_inplace else advice.KEEP_STATE_IN_BUFFER
    return Explanation(
        Cause.LAYER_STATE,
        f"`{name}` is state that `forward` changes {location}, and the program does not preserve it between calls as "
        f"the eager layer does. {context.symptom}",
        fix.format(name=name) if context.preserves_buffer_writes else advice.PASS_STATE,
        writer.statement.span,
        [
            context.build_repair((memory.store_with_assign, [writer])),
            context.build_repair((memory.replace_inplace_calls, [writer])),
            *generate_buffer_repairs(context),
            context.build_repair(memory.clone_attribute_reads(name)),
        ],
        # Isolation would only confirm that the in-place write is unsupported, which is less specific.
        is_circumstantial=not (is_inplace and writer is context.node),
    )
