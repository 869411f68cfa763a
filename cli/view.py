"""`dy2lab view`: writes the offline page of an archive or a saved model."""

from __future__ import annotations

import webbrowser
from pathlib import Path

from ..api import load
from ..core.base.errors import Dy2labError
from ..core.base.text_format import escape_control_characters
from ..core.importer import read_program
from ..core.importer.saved import MODEL_SUFFIXES, is_saved_model
from ..core.mini.jit import saved_format
from ..notebook_ext.display import DisplayableGraph, DisplayMixin
from .paths import ensure_parent_directory, validate_output_paths

DEFAULT_OUTPUT_DIRECTORY = Path("dy2lab-reports")


def run_view_command(path: str, html_path: Path | None, opens_browser: bool, includes_values: bool) -> None:
    """Write the page of `path` to `html_path`. If that is None, write a default path and optionally open it."""
    report_or_graph = _load_report_or_graph(Path(path))
    page_path = html_path or DEFAULT_OUTPUT_DIRECTORY / f"{Path(path).stem}.html"
    validate_output_paths([page_path], [Path(path)])
    report_or_graph.to_html(ensure_parent_directory(page_path), values=includes_values)
    print(escape_control_characters(f"Wrote {page_path}"), flush=True)
    if opens_browser and not html_path and not webbrowser.open(page_path.absolute().as_uri()):
        print("No browser was found. The page needs no server, so it can be copied to another machine.")


def _load_report_or_graph(path: Path) -> DisplayMixin:
    """Load an archive, or the graph of a saved model. `path` may be the prefix that was passed to `jit.save`."""
    if path.suffix == ".py":
        raise Dy2labError(f"{path} is a Python file. `dy2lab check {path} --html page.html` writes its page.")
    if path.suffix.lower() == ".onnx":
        raise Dy2labError(f'{path} is an ONNX file. `dy2lab.debug(model, x, exported="{path.name}")` checks it.')
    builtin_model_path = path if path.suffix == saved_format.SUFFIX else Path(f"{path}{saved_format.SUFFIX}")
    if path.is_file() and path.suffix.lower() not in (*MODEL_SUFFIXES, saved_format.SUFFIX):
        return load(path)
    if builtin_model_path.is_file():
        return DisplayableGraph([saved_format.read_model(builtin_model_path).program])
    if path.is_file() or is_saved_model(path):
        return DisplayableGraph([read_program(path)])
    if path.is_dir():
        raise Dy2labError(f"`ARCHIVE_OR_MODEL` must be an archive or a saved model; got the directory {path}.")
    raise Dy2labError(f"There is no archive or saved model at {path}.")
