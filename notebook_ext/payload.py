"""Builds the messages of `protocol.py` from a report or a graph.

The summary has all data for the first paint. Each tab requests its part when it is first shown.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar, get_args

from ..core.ir.printer import format_attribute
from ..core.report import wording
from ..core.report.diagram import SEVERITY, Group, Node
from ..core.report.graph import Graph
from ..core.report.model import Finding, Link, Report, Side, Status, Step
from ..core.source.conversion import Conversion, RemovedHint
from . import protocol
from .counterparts import list_counterparts
from .passes import describe_pass
from .protocol import convert_to_finite

STATIC_DIRECTORY = Path(__file__).parent / "static"  # the built frontend
PART_NAMES: tuple[protocol.PartName, ...] = get_args(protocol.PartName)
DEFAULT_VARIABLE_NAME = "report"

ViewData = Report | Graph
_Row = TypeVar("_Row")
_Value = TypeVar("_Value")


def build_summary(
    view_data: ViewData, environment: protocol.NotebookEnvironment | protocol.PageEnvironment
) -> protocol.Summary:
    """Return the title of `view_data` and, for a report, its verdict and findings."""
    file_labels = {file: source.label for file, source in view_data.sources.items()}
    if isinstance(view_data, Graph):
        title = ", ".join(program.name for program in view_data.programs)
        return protocol.Summary(title=title, file_labels=file_labels, report=None, environment=environment)
    return protocol.Summary(
        title=view_data.target,
        file_labels=file_labels,
        report=protocol.ReportSummary(
            verdict=view_data.verdict,
            engine=view_data.engine,
            mode=view_data.mode,
            summary=view_data.summary,
            notes=list(view_data.notes),
            findings=[_build_finding(view_data, finding) for finding in view_data.findings],
            stages=[
                protocol.Stage(stage.name, stage.verdict, stage is view_data.first_differing_stage)
                for stage in view_data.stages
            ],
            checked_calls=_build_checked_calls(view_data),
            call_count=view_data.call_count,
            export_result=wording.describe_converter(view_data),
            files=list(view_data.files),
        ),
        environment=environment,
    )


def build_part(
    view_data: ViewData, name: protocol.PartName, variable_name: str = DEFAULT_VARIABLE_NAME
) -> protocol.SourcePart | protocol.StepsPart | protocol.GraphPart:
    """Return the part `name` of a report, or the only part of a graph.

    `variable_name` is the Python expression for the report, which the Values tab uses in the text that it copies.
    """
    if isinstance(view_data, Graph):
        return _build_graph_part(view_data)
    if name == "graph":
        return _build_graph_part(view_data.graph)
    return _build_steps_part(view_data, variable_name) if name == "steps" else _build_source_part(view_data)


def _build_checked_calls(report: Report) -> list[protocol.CheckedCall]:
    step_indices: dict[int, int] = {}  # the first mismatch of each call, or else its last step
    for step in reversed(report.steps if report.checked_calls else ()):
        if step.is_mismatch or step.call not in step_indices:
            step_indices[step.call] = step.index
    return [
        protocol.CheckedCall(
            call.index, call.reason, call.verdict, convert_to_finite(call.error), step_indices.get(call.index)
        )
        for call in report.checked_calls
    ]


def _build_finding(report: Report, finding: Finding) -> protocol.Finding:
    def get_citation_fields(citation: Finding | Link) -> dict[str, Any]:
        return {
            "file": citation.file,
            "line": citation.line,
            "code": report.get_source_line(citation.file, citation.line),
            "step_index": citation.step,
            "layer": None if citation.step is None else report.steps[citation.step].layer,
        }

    return protocol.Finding(
        **get_citation_fields(finding),
        cause=finding.cause,
        message=finding.message,
        fix=finding.fix,
        patch=finding.patch,
        patch_result=wording.describe_patch(report, finding) if finding.patch else "",
        evidence=finding.evidence,
        evidence_label=wording.describe_evidence(finding),
        chain=[protocol.EvidenceLink(**get_citation_fields(link), note=link.note) for link in finding.chain],
        detail=finding.detail,
        is_fault=finding.fault,
    )


def _build_source_part(report: Report) -> protocol.SourcePart:
    marks = _compute_line_marks(report)
    files = [
        protocol.SourceFile(
            file=file,
            text=source.text,
            marks=marks[file],
            omitted_ranges=[protocol.LineRange(first, last) for first, last in source.omitted_ranges],
        )
        for file, source in report.sources.items()
    ]
    return protocol.SourcePart(
        files, [_build_conversion(conversion, report.engine) for conversion in report.conversions]
    )


def _compute_line_marks(report: Report) -> dict[str, dict[int, protocol.Mark]]:
    """Return the gutter marks by file and line. A line with several steps gets the most severe status."""
    marks: dict[str, dict[int, protocol.Mark]] = {
        file: dict.fromkeys(source.never_ran, "never-ran") for file, source in report.sources.items()
    }
    if report.mode == "sot":
        for op in report.graph.ops:
            if op.span and op.span.file in marks:
                marks[op.span.file][op.span.line] = "static"
    line_statuses: set[tuple[int, str, int, Status]] = {
        (SEVERITY[step.status], step.file, step.line, step.status) for step in report.steps
    }
    for _, file, line, status in sorted(line_statuses):
        if file in marks and not (status == "same" and marks[file].get(line) == "static"):
            marks[file][line] = status
    return marks


def _build_conversion(conversion: Conversion, engine: str) -> protocol.Conversion:
    previous_source, passes = conversion.parsed, []
    parsed_counterparts, *pass_counterparts = list_counterparts(conversion)
    for stage, origins, counterparts in zip(conversion.passes, conversion.pass_lines, pass_counterparts):
        if stage.source != previous_source:
            purpose = describe_pass(stage.name, engine)
            passes.append(protocol.PassListing(stage.source, list(origins), counterparts, stage.name, purpose))
            previous_source = stage.source
    return protocol.Conversion(
        file=conversion.file,
        line=conversion.line,
        name=conversion.name,
        original=conversion.original,
        parsed=protocol.Listing(conversion.parsed, list(conversion.parsed_lines), parsed_counterparts),
        passes=passes,
        unchanged_pass_count=len(conversion.passes) - len(passes),
        hints=[_build_type_hint(hint) for hint in conversion.removed_hints],
    )


def _build_type_hint(hint: RemovedHint) -> protocol.TypeHint:
    return protocol.TypeHint(
        line=hint.line,
        column=hint.column,
        end_line=hint.end_line,
        end_column=hint.end_column,
        text=hint.text,
        kind=hint.kind,
        target=hint.target,
        undefined_names=list(hint.undefined),
        error=hint.error,
        is_class_field=hint.is_class_field,
    )


def _build_steps_part(report: Report, variable_name: str) -> protocol.StepsPart:
    """Return the steps as dictionary-encoded columns, since a loop repeats few distinct values many times."""

    def build_site(step: Step) -> protocol.StepSite:
        code = report.get_source_line(step.file, step.line)
        return protocol.StepSite(step.file, step.line, code, name=step.name, function=step.function, layer=step.layer)

    steps = report.steps
    return protocol.StepsPart(
        site=_encode_column(
            steps, lambda step: (step.file, step.line, step.name, step.function, step.layer), build_site
        ),
        status=_encode_column(steps, lambda step: step.status, _build_step_status),
        note=_encode_column(steps, lambda step: step.note, lambda step: step.note),
        dygraph=_encode_column((step.left for step in steps), _get_side_key, _build_side_summary),
        static=_encode_column((step.right for step in steps), _get_side_key, _build_side_summary),
        iterations=_encode_column(
            (step.graph_link.iterations if step.graph_link else () for step in steps), tuple, list
        ),
        call=[step.call for step in steps],
        error=[convert_to_finite(step.error) for step in steps],
        variable_name=variable_name,
    )


def _encode_column(
    rows: Iterable[_Row], get_key: Callable[[_Row], Hashable], build_value: Callable[[_Row], _Value]
) -> protocol.DictionaryColumn[_Value]:
    """Return a column with `build_value(row)` for each of `rows`. It is called once for each distinct key."""
    index_by_key: dict[Hashable, int] = {}
    values, indices = [], []
    for row in rows:
        indices.append(index := index_by_key.setdefault(get_key(row), len(values)))
        if index == len(values):
            values.append(build_value(row))
    return protocol.DictionaryColumn(values, indices)


def _get_side_key(side: Side | None) -> Hashable:
    return side and (side.type, side.text, side.dtype, side.shape, side.finite)


def _build_side_summary(side: Side | None) -> protocol.SideSummary | None:
    if side is None:
        return None
    shape = None if side.shape is None else list(side.shape)
    return protocol.SideSummary(type=side.type, text=side.text, dtype=side.dtype, shape=shape, is_finite=side.finite)


def _build_step_status(step: Step) -> protocol.StepStatus:
    return protocol.StepStatus(step.status, SEVERITY[step.status], is_mismatch=step.is_mismatch)


def _build_graph_part(graph: Graph) -> protocol.GraphPart:
    diagram = graph.diagram
    return protocol.GraphPart(
        root=_build_group(diagram.root),
        nodes=[_build_node(node, graph.get_source_line) for node in diagram.nodes],
        edges=[protocol.GraphEdge(edge.source, edge.target, edge.label) for edge in diagram.edges],
    )


def _build_group(group: Group) -> protocol.GraphGroup:
    children = [child.id if isinstance(child, Node) else _build_group(child) for child in group.children]
    return protocol.GraphGroup(group.role, group.label, children)


def _build_node(node: Node, get_code: Callable[[str, int], str]) -> protocol.GraphNode:
    op, span = node.op, node.op.span if node.op else None
    return protocol.GraphNode(
        role=node.role,
        label=node.label,
        caption=node.caption,
        operands=node.operands,
        results=[f"{value}: {value.type}" for value in node.results],
        kind=op.kind if op else "",
        layer=op.layer if op else "",
        statement=protocol.Statement(span.file, span.line, get_code(span.file, span.line)) if span else None,
        attributes={name: format_attribute(value) for name, value in op.attrs.items()} if op else {},
        step_summary=_build_step_summary(node.step) if node.step else None,
        is_first_mismatch=node.is_first_mismatch,
    )


def _build_step_summary(step: Step) -> protocol.StepSummary:
    return protocol.StepSummary(step.index, step.name, _build_step_status(step), convert_to_finite(step.error))
