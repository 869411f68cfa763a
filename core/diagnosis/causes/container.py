"""A list, dict or set is mutated under data-dependent control flow."""

from __future__ import annotations

from ...analysis.alignment import ValuePair
from ...analysis.fault_localization import ReadPair
from ...base.causes import Cause
from ...recording.events import Event, ValueInfo, Write
from .. import advice
from ..context import DiagnosisContext, Explanation

_CONTAINER_TYPES = ("list", "dict", "set", "deque", "OrderedDict", "defaultdict", "Counter")
_TENSOR_ARRAY_DTYPE = "float32"  # of a list that is empty when it becomes a tensor array
_MAX_VISITED_NODES = 200  # bounds the search for the other names of a container


def explain_container_mutation(context: DiagnosisContext) -> Explanation | None:
    """Explain a root cause that depends on a container that a data-dependent branch or loop mutates."""
    control_flow_sites = (site for site in context.run_comparison.sites if site.graph_depth)
    mutations = [(site, write) for site in control_flow_sites for write in site.writes if _changes_container(write)]
    mutations += _find_failed_mutations(context)
    if not mutations:
        return None
    container_names = _find_container_names(context)
    identities = {read.static.identity for read in context.reads if _is_container(read.static) and read.static}
    fails_at_header = context.statement.is_header and context.fails_at_root
    for site, write in mutations:
        function = site.statement.function
        is_nested_in_root = fails_at_header and site.statement.is_nested_in(context.statement)
        is_same_object = bool(write.leaves) and write.value_info.identity in identities
        if is_nested_in_root or is_same_object or (function and function.span, write.name) in container_names:
            same_container = [other for other, other_write in mutations if other_write.location == write.location]
            return _build_explanation(context, write.name, site, same_container)
    return None


def _build_explanation(context: DiagnosisContext, name: str, site: Event, sites: list[Event]) -> Explanation:
    """Explain the mutation of the container `name` at `site`. `sites` are all its mutations."""
    reason = (
        "Conversion runs every branch, and a loop's body, exactly once, so a Python container is changed regardless of "
        "the condition, or becomes a tensor array whose items must all have the same type."
    )
    fix = advice.REPLACE_CONTAINER
    items = _find_appended_items(context, name, sites)
    dtypes = dict.fromkeys(item.dtype for _, item in items if item.dtype)
    if len(dtypes) > 1:
        site = next(event for event, item in items if item.dtype not in (None, _TENSOR_ARRAY_DTYPE))
        reason = f"It becomes a tensor array, which has one dtype, but its items are {' and '.join(dtypes)}."
        fix = advice.USE_ONE_LIST_PER_TYPE
    elif any(item.kind == "container" for _, item in items):
        fix = advice.USE_ONE_LIST_PER_TYPE
    header = context.find_enclosing_graph_header(site.statement)
    header_location = f" at {context.format_location(header)}" if header else ""
    mismatching_read = next((read for read in context.reads if read.is_mismatch), None)
    symptom = f"{context.describe_mismatch(mismatching_read)}." if mismatching_read else context.symptom
    return Explanation(
        Cause.CONTAINER,
        f"`{name}` is changed in data-dependent control flow{header_location}. {reason} {symptom}",
        fix,
        site.statement.span,
        is_circumstantial=context.fails_at_root,
    )


def _find_appended_items(context: DiagnosisContext, name: str, sites: list[Event]) -> list[tuple[Event, ValueInfo]]:
    """Return each item that the statements of `sites` appended to the list `name` eagerly, with its event."""
    spans = {site.statement.span for site in sites}
    return [
        (event, write.leaves[1][1])
        for event in context.run_comparison.eager.events
        if event.statement.span in spans and any(chain[-1] == "append" for chain in event.statement.reads)
        for write in event.writes
        if write.name == name and len(write.leaves) > 1
    ]


def _changes_container(write: Write) -> bool:
    return write.in_place and _is_container(write.value_info)


def _find_failed_mutations(context: DiagnosisContext) -> list[tuple[Event, Write]]:
    """Return the mutations of a root statement that raised during conversion. Only its eager event records them."""
    site, eager = context.run_comparison.get_site(context.node), context.node.eager
    if not (context.fails_at_root and site and site.graph_depth):
        return []
    mutations = [(site, write) for write in (eager.writes if eager else ()) if _changes_container(write)]
    arrays = [read for read in site.reads if read.value_info.kind == "graph-list"]
    return mutations + [(site, Write(read.name, read.locations[-1], ())) for read in arrays]


def _find_container_names(context: DiagnosisContext) -> set[tuple[object, str]]:
    """Return the function and the name of each variable that passed a container to the root, or that it writes."""
    names = set()
    pending, visited = [context.node], {context.node}
    while pending:
        node = pending.pop()
        function = node.statement.function or node.statement
        reads = [read for read in context.get_reads(node) if _holds_container(read)]
        written_names = [pair.variable for pair in node.pairs if _holds_container(pair)]
        names |= {(function.span, name) for name in (*(read.name for read in reads), *written_names)}
        forwards_values = node.event.role in ("enter", "exit")
        origins = context.dependence.get_inputs(node) if forwards_values or reads or node is context.node else []
        for origin in origins:
            has_container = any(map(_holds_container, origin.node.pairs))
            if (
                origin.node not in visited
                and (has_container or origin.node.statement.kind == "return")
                and len(visited) < _MAX_VISITED_NODES
            ):
                visited.add(origin.node)
                pending.append(origin.node)
    return names


def _holds_container(pair: ValuePair | ReadPair) -> bool:
    return _is_container(pair.eager) or _is_container(pair.static)


def _is_container(value_info: ValueInfo | None) -> bool:
    return value_info is not None and (value_info.kind == "graph-list" or value_info.type in _CONTAINER_TYPES)
