"""The display methods of reports and graphs. They import the widget and the page lazily."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..core.ir.graph import Program
from ..core.report.graph import Graph
from ..core.report.model import Finding, Report, Source, Step

DEFAULT_BUDGET_BYTES = 10 * 2**20  # bytes of tensor values in an offline page
_Report = TypeVar("_Report", bound=Report)


class DisplayMixin:
    """A mixin that adds notebook display and `to_html` to `Report` and `Graph`."""

    def to_html(
        self: Any, path: str | os.PathLike[str], values: bool = True, budget: int = DEFAULT_BUDGET_BYTES
    ) -> Path:
        """Write the view to `path` as an offline page, and return the path.

        The page has at most `budget` bytes of tensor data, and no values if `values` is false.
        """
        from .page import write_page

        return write_page(self, path, values, budget)

    def _ipython_display_(self: Any) -> None:
        from .widget import display_view

        display_view(self)

    def _repr_mimebundle_(self: Any, **_: Any) -> dict[str, Any]:
        from .widget import build_mime_bundle

        return build_mime_bundle(self)


class DisplayableGraph(DisplayMixin, Graph):
    """A graph that a notebook can display. `stepper`, if given, returns a `Stepper` for a call index."""

    def __init__(
        self,
        programs: Sequence[Program],
        steps: Sequence[Step] = (),
        stepper: Callable[[int], Any] | None = None,
        findings: Sequence[Finding] = (),
        sources: Mapping[str, Source] | None = None,
    ) -> None:
        super().__init__(programs, steps, findings, sources)
        self.stepper = stepper


class ReportList(list[_Report]):
    """A list of reports. A notebook displays a table of them, and the view of each one that is not a match."""

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self)) or "[]"

    def _ipython_display_(self) -> None:
        from .widget import display_reports

        display_reports(self)
