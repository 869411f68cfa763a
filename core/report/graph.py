"""The programs of a report, with access to their ops, DOT text and images."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ..base.atomic_write import write_file_atomically
from ..base.errors import Dy2labError
from ..base.text_format import escape_control_characters
from ..ir.graph import Op, Program
from .diagram import Diagram, build_diagram
from .model import Finding, Source, Step
from .node_steps import assign_node_steps

TEXT_FORMATS = ("dot", "gv")
IMAGE_FORMATS = ("svg", "png", "pdf")


class Graph:
    """One or more programs. The status of each of `steps` colours the ops of its statement."""

    def __init__(
        self,
        programs: Sequence[Program],
        steps: Sequence[Step] = (),
        findings: Sequence[Finding] = (),
        sources: Mapping[str, Source] | None = None,
    ) -> None:
        self.programs, self.steps, self.findings, self.sources = tuple(programs), steps, findings, sources or {}

    def __repr__(self) -> str:
        names = escape_control_characters(", ".join(program.name for program in self.programs))
        return f"<graph of {names or 'nothing'}: {len(self.ops)} ops>"

    @cached_property
    def ops(self) -> list[Op]:
        """The ops of all programs, including those in branches and loops."""
        return [op for program in self.programs for op in program.ops]

    @cached_property
    def diagram(self) -> Diagram:
        """The nodes, edges and groups that the views draw."""
        diagram = build_diagram(self.programs)
        assign_node_steps(diagram, self.programs, self.steps, self.findings, self.get_source_line)
        return diagram

    def get_source_line(self, file: str, line: int) -> str:
        """Return `line` of `file` without indentation, or an empty string if the graph has no such source."""
        return self.sources[file].get_line(line).strip() if file in self.sources else ""

    def to_dot(self, depth: int | None = None) -> str:
        """Return Graphviz source. Each group nested more than `depth` deep is folded into one node."""
        from .dot import build_digraph

        return build_digraph(self.diagram, depth).source

    def save(self, path: str | os.PathLike[str], depth: int | None = None) -> Path:
        """Write DOT text or an SVG, PNG or PDF image, according to the suffix of `path`. Images need `dot`."""
        from .dot import render_image

        path = Path(path)
        file_format = path.suffix.lower().removeprefix(".")
        if file_format not in TEXT_FORMATS + IMAGE_FORMATS:
            raise Dy2labError(f"Cannot save a graph as {path.name!r}: `path` must end in .svg, .png, .pdf or .dot.")
        source = self.to_dot(depth)
        with write_file_atomically(path) as temporary_path:
            temporary_path.write_bytes(
                source.encode() if file_format in TEXT_FORMATS else render_image(source, file_format)
            )
        return path
