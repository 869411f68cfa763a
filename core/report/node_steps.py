"""Selects the step that colours each node of a diagram."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from ..base.causes import Cause
from ..ir.graph import Op, Program
from .diagram import SEVERITY, Diagram, Node
from .model import Finding, Step

_NUMBER = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def assign_node_steps(
    diagram: Diagram,
    programs: Sequence[Program],
    steps: Sequence[Step],
    findings: Sequence[Finding],
    get_source_line: Callable[[str, int], str],
) -> None:
    """Give each op's node the first most severe of the `steps` of the statement execution that created the op."""
    op_nodes = [(node, node.op) for node in diagram.nodes if node.op]
    if file_findings := [finding for finding in findings if finding.cause in (Cause.WEIGHTS, Cause.PROGRAM_MISMATCH)]:
        # The program is that of the saved files, but only the output steps are: the others come from the eager model.
        output_step = next((step for step in steps if step.is_mismatch and step.name.startswith("output")), None)
        locations = {(finding.file, finding.line) for finding in file_findings}
        for node, op in op_nodes:
            node.step = output_step if op.span in locations else None
        return
    # A wrong forward value changes the gradients of the correct statements before it.
    forward_steps = [step for step in steps if not step.name.startswith("grad(")]
    has_forward_mismatch = any(step.status == "differs" for step in forward_steps)
    index = _StepIndex(programs, forward_steps if has_forward_mismatch else steps)
    # The statement at which a run failed has no recorded ops in that call.
    finding_steps = (steps[finding.step] for finding in findings if finding.step is not None)
    failure_index = _StepIndex(programs, [step for step in finding_steps if step.status == "dygraph-only"])
    for node, op in op_nodes:
        node.step = failure_index.find_step(op) or index.find_step(op)
    nodes_by_step: dict[int, list[Node]] = defaultdict(list)
    for node in diagram.nodes:
        if node.step and node.step.status == "differs":
            nodes_by_step[node.step.index].append(node)
    for finding in findings:
        if finding.cause == Cause.FROZEN_VALUE:
            cited_steps = (steps[link.step] for link in (finding, *finding.chain) if link.step is not None)
            if step := next((step for step in cited_steps if step.index in nodes_by_step), None):
                _mark_frozen_operand(
                    diagram, nodes_by_step.pop(step.index), step, get_source_line(step.file, step.line)
                )


class _StepIndex:
    """The steps by their recorded ops. A step without any, such as one that only ran eagerly, goes by its line."""

    def __init__(self, programs: Sequence[Program], steps: Sequence[Step]) -> None:
        self._steps: dict[Op | tuple[str, int, str], Step] = {}
        program_ops = [program.ops for program in programs]
        for step in steps:
            link = step.graph_link
            ops = [program_ops[link.program_index][index] for index in link.op_indices] if link else []
            for key in ops or [(step.file, step.line, step.layer)]:
                if SEVERITY[step.status] > SEVERITY[self._steps.setdefault(key, step).status]:
                    self._steps[key] = step

    def find_step(self, op: Op) -> Step | None:
        if op in self._steps or op.span is None:
            return self._steps.get(op)
        layer = op.layer
        while (step := self._steps.get((op.span.file, op.span.line, layer))) is None and layer:
            layer = layer.rpartition(".")[0]
        return step


def _mark_frozen_operand(diagram: Diagram, nodes: list[Node], step: Step, code: str) -> None:
    """Remove the step from the `nodes` of one statement that precede the constant which a Python value became.

    Only the statement's result is recorded. The constant is one of its own layer that `code` does not spell out.
    """
    candidates = [node for node in nodes if node.scalars and node.op and node.op.layer == step.layer]
    literals = [float(text) for text in _NUMBER.findall(code)]
    literals += [1 / literal for literal in literals if literal]  # `x / 2` becomes `scale` by 0.5

    def is_literal(scalar: float) -> bool:
        return any(math.isclose(abs(scalar), literal, rel_tol=1e-6) for literal in literals)

    readers = [node for node in candidates if not all(map(is_literal, node.scalars))] or candidates
    if not readers:
        return
    readers[0].is_first_mismatch = True
    affected_ids = {node.id for node in readers}
    for edge in diagram.edges:  # in the order of their targets
        if edge.source in affected_ids:
            affected_ids.add(edge.target)
    for node in nodes:
        if node.id not in affected_ids:
            node.step = None
