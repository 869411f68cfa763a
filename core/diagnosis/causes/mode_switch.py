"""The `train`/`eval` mode or a flag of a layer changed after conversion."""

from __future__ import annotations

from ...analysis.alignment import TimelineNode
from ...analysis.fault_localization import ReadPair
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from .buffers import generate_buffer_repairs


def explain_mode_switch(context: DiagnosisContext) -> Explanation | None:
    """Explain a root that reads a layer's mode or flag whose value differs from that at conversion."""
    layer_attributes = {read.name for read in context.node.event.reads if read.locations[-1].scope == "layer"}
    mode_read = next(
        (read for read in context.reads if read.is_mismatch and _is_mode_or_flag(read, read.name in layer_attributes)),
        None,
    )
    if mode_read is None:
        return None
    writers = (origin.node for origin in context.dependence.get_writers(context.node, mode_read.name))
    writer = next((node for node in writers if node.event.role == "statement"), None) or _find_mode_writer(context)
    writer_location = f" It is changed at {context.format_location(writer)}." if writer else ""
    return Explanation(
        Cause.MODE_SWITCH,
        f"{context.describe_mismatch(mode_read)}: the program keeps the setting that it was built "
        f"with.{writer_location}",
        _choose_fix(context, mode_read, writer),
        repairs=list(generate_buffer_repairs(context)),
    )


def _choose_fix(context: DiagnosisContext, read: ReadPair, writer: TimelineNode | None) -> str:
    if read.eager and read.eager.kind == "layer":
        return advice.SET_MODE_BEFORE_CONVERSION
    # A flag that the model sets to a constant is state. One that it sets from other values is an option of the call.
    is_state = writer and not writer.event.reads and read.eager and read.eager.type == "bool"
    if is_state and context.preserves_buffer_writes:
        return advice.KEEP_STATE_IN_BUFFER.format(name=read.name)
    return advice.PASS_FLAG


def _is_mode_or_flag(read: ReadPair, is_layer_attribute: bool) -> bool:
    if read.eager is None or read.static is None:
        return False
    if read.eager.kind == read.static.kind == "layer":
        return True
    return is_layer_attribute and all(
        value_info.type == "bool" or value_info.kind == "text" for value_info in (read.eager, read.static)
    )


def _find_mode_writer(context: DiagnosisContext) -> TimelineNode | None:
    writers = (
        node
        for node in context.preceding_nodes
        for write in node.event.writes
        if write.in_place and write.value_info.kind == "layer"
    )
    return next(writers, None)
