"""The view as a Jupyter widget. Its state is the summary, and the frontend requests all other data."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import anywidget
import msgspec
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display

from ..core.base.errors import Dy2labError
from ..core.base.text_format import escape_control_characters
from ..core.report.graph import Graph
from ..core.report.model import Report
from ..core.report.visible_source import omit_unrelated_source
from . import payload, protocol, tensors
from .cells import build_patched_cell, get_typed_cell
from .display import ReportList
from .payload import STATIC_DIRECTORY, ViewData
from .progress import is_in_notebook
from .protocol import encode_json
from .snapshot import render_report_table, render_snapshot

if TYPE_CHECKING:
    from .stepping import StepperSession

_ASSETS = {name: (STATIC_DIRECTORY / name).read_bytes() for name in ("view.js", "view.css")}
_BUNDLE_DIGEST = hashlib.sha256(b"".join(_ASSETS.values())).hexdigest()[:16]
WIDGET_MIME = "application/vnd.jupyter.widget-view+json"
RERUN_MESSAGE = "Run this cell again for the interactive view."
# In a reopened notebook, JupyterLab writes "Error displaying widget" under the snapshot.
# This style replaces that text with RERUN_MESSAGE.
_DISCONNECTED_WIDGET_SELECTOR = ".jp-OutputArea-child:has([class^=dy2lab-snapshot]) + * > .jupyter-widgets:not(:has(*))"
_DISCONNECTED_WIDGET_STYLE = f"""<style>{_DISCONNECTED_WIDGET_SELECTOR} {{ font-size: 0 }}
{_DISCONNECTED_WIDGET_SELECTOR}::after {{ content: "{RERUN_MESSAGE}"; font: italic 13px sans-serif }}</style>"""


class View(anywidget.AnyWidget):
    """A widget that displays a report or a graph, and handles the requests of its frontend."""

    # A notebook may save the state of every widget, so it has only a loader, which requests the view's code.
    _esm = (STATIC_DIRECTORY / "loader.js").read_text(encoding="utf-8")
    summary = traitlets.Dict().tag(sync=True)

    def __init__(self, view_data: ViewData) -> None:
        self._view_data = view_data
        model_id = uuid.uuid4().hex
        self.snapshot_class = f"dy2lab-snapshot-{model_id}"
        files = () if isinstance(view_data, Graph) else view_data.sources
        environment = protocol.NotebookEnvironment(
            model_id,
            _BUNDLE_DIGEST,
            self.snapshot_class,
            _list_steppable_calls(view_data),
            _find_differing_call(view_data),
            cell_files=[file for file in files if get_typed_cell(get_ipython(), file) is not None],
        )
        summary = payload.build_summary(_prepare_for_notebook_file(view_data), environment)
        super().__init__(model_id=model_id, summary=msgspec.to_builtins(summary))
        self.on_msg(self._send_reply)

    def handle_request(self, request: protocol.Request) -> bytes:
        """Return the result of `request`: JSON, raw tensor elements or a script."""
        view_data = self._view_data
        match request:
            case protocol.AssetRequest():
                return _ASSETS.get(request.name) or (STATIC_DIRECTORY / request.name).read_bytes()
            case protocol.PartRequest():
                return encode_json(payload.build_part(view_data, request.name, _find_variable_name(view_data)))
            case protocol.OverviewRequest():
                return encode_json(tensors.build_overview(view_data.steps[request.step_index]))
            case protocol.ElementsRequest():
                return tensors.read_box(
                    tensors.read_arrays(view_data.steps[request.step_index])[request.side], request.box
                )
            case protocol.PatchedCellRequest():
                if isinstance(view_data, Graph):
                    raise Dy2labError("A graph has no patches.")
                finding = view_data.findings[request.finding_index]
                return encode_json(build_patched_cell(get_ipython(), view_data, finding))
            case protocol.StepperRequest():
                return encode_json(self._session.execute_command(request.command))

    @cached_property
    def _session(self) -> StepperSession:
        from .stepping import StepperSession

        view_data, open_stepper = self._view_data, getattr(self._view_data, "stepper", None)
        if open_stepper is None:
            raise Dy2labError("This report has no stepper. Stepping requires a report that this kernel created.")
        return StepperSession(view_data if isinstance(view_data, Graph) else view_data.graph, open_stepper)

    def _send_reply(self, _widget: Any, content: dict[str, Any], _buffers: Any) -> None:
        buffers, error_message = [], None
        try:
            buffers.append(self.handle_request(protocol.decode_request(content)))
        except Exception as error:  # no cell is running, so only the view can show the error
            error_message = str(error) if isinstance(error, Dy2labError) else f"{type(error).__name__}: {error}"
        self.send(msgspec.to_builtins(protocol.ReplyEnvelope(content.get("id", ""), error_message)), buffers)


def display_view(view_data: ViewData) -> None:
    """Display `view_data` as two outputs: a snapshot, and a widget that hides the snapshot.

    JupyterLab does not fall back to another MIME type of an output whose widget has no kernel.
    """
    if not is_in_notebook():
        display(_build_snapshot_bundle(view_data), raw=True)
        return
    view = View(view_data)
    snapshot = _build_snapshot_bundle(view_data, view.snapshot_class)
    snapshot["text/html"] += _DISCONNECTED_WIDGET_STYLE
    display(snapshot, raw=True)
    display({**_build_widget_bundle(view), "text/plain": RERUN_MESSAGE}, raw=True)


def display_reports(reports: Sequence[Report]) -> None:
    """Display a table of `reports`, and the view of each that is not a match. A single report has only its view."""
    if len(reports) != 1:
        lines = (f"{index}: {report.verdict.upper()}: {report.target}" for index, report in enumerate(reports))
        text = escape_control_characters("\n".join(lines)) or "[]"
        display({"text/plain": text, "text/html": render_report_table(reports)}, raw=True)
    for report in reports:
        if len(reports) == 1 or report.verdict != "match":
            display_view(report)


def build_mime_bundle(view_data: ViewData) -> dict[str, Any]:
    """Return the text, HTML and widget representations, for front ends that do not call `_ipython_display_`."""
    return {**_build_snapshot_bundle(view_data), **_build_widget_bundle(View(view_data))}


def _build_snapshot_bundle(view_data: ViewData, css_class: str = "") -> dict[str, Any]:
    view_data = _prepare_for_notebook_file(view_data)
    return {"text/plain": str(view_data), "text/html": render_snapshot(view_data, css_class)}


def _prepare_for_notebook_file(view_data: ViewData) -> ViewData:
    """Return `view_data` without unrelated source, since a saved notebook contains its patches and tracebacks."""
    return view_data if isinstance(view_data, Graph) or not view_data.findings else omit_unrelated_source(view_data)


def _build_widget_bundle(view: View) -> dict[str, Any]:
    return {WIDGET_MIME: {"version_major": 2, "version_minor": 1, "model_id": view.model_id}}


def _list_steppable_calls(view_data: ViewData) -> list[int]:
    if getattr(view_data, "stepper", None) is None:
        return []
    return sorted({step.call for step in view_data.steps}) or [0]


def _find_differing_call(view_data: ViewData) -> int:
    """Return the first call with a different output, or else the first with any mismatch, or else the first."""
    mismatches = [step for step in view_data.steps if step.is_mismatch]
    output_mismatches = [step for step in mismatches if step.name.startswith("output")]
    return next((step.call for step in output_mismatches or mismatches or view_data.steps), 0)


def _find_variable_name(view_data: ViewData) -> str:
    """Return the variable or `Out[n]` expression that refers to `view_data` in the user's namespace."""
    namespace = getattr(get_ipython(), "user_ns", {})
    names = {name: value for name, value in namespace.copy().items() if not name.startswith("_")}
    outputs = {f"Out[{number}]": value for number, value in namespace.get("_oh", {}).items()}
    variables = names | outputs
    items = {
        f"{name}[{index}]": item
        for name, value in variables.items()
        if isinstance(value, ReportList)
        for index, item in enumerate(value)
    }
    matching_names = (name for name, value in (variables | items).items() if value is view_data)
    return next(matching_names, payload.DEFAULT_VARIABLE_NAME)
