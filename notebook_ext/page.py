"""The view as one HTML file that needs no kernel and no network."""

from __future__ import annotations

import base64
import gzip
import os
from collections.abc import Iterator
from functools import cache
from html import escape
from itertools import chain, islice
from pathlib import Path

from ..core.base.atomic_write import write_file_atomically
from ..core.report.model import Report, Step
from ..core.report.redaction import omit_graph_values, omit_report_values
from ..core.report.visible_source import omit_unrelated_source
from . import payload, tensors
from .payload import STATIC_DIRECTORY, ViewData
from .protocol import EmbeddedOverview, IndexRange, PageEnvironment, SideName, encode_json
from .snapshot import render_snapshot

MAX_STEP_COUNT = 1500  # steps with embedded values, regardless of their size
MIN_ELEMENT_COUNT = 1024
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'wasm-unsafe-eval'; style-src 'unsafe-inline'; "
    "worker-src blob:; img-src blob: data:"
)


def write_page(view_data: ViewData, path: str | os.PathLike[str], include_values: bool, budget_bytes: int) -> Path:
    """Write the offline page of `view_data` to `path` atomically, and return the path.

    The page has at most `budget_bytes` of tensor data, and no values unless `include_values` is true.
    """
    if isinstance(view_data, Report):
        view_data = omit_unrelated_source(view_data)
    if not include_values:
        view_data = omit_report_values(view_data) if isinstance(view_data, Report) else omit_graph_values(view_data)
    with (
        write_file_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(_render_page(view_data, include_values, budget_bytes))
    return Path(path)


def _render_page(view_data: ViewData, include_values: bool, budget_bytes: int) -> Iterator[str]:
    contents = "the model's graph and the source line of each op" if view_data.sources else "the model's graph"
    notice = f"This file holds {contents}, without its parameters{'' if include_values else ' and constants'}."
    overviews, boxes = {}, []
    if isinstance(view_data, Report):
        if include_values:
            overviews, boxes = _collect_values(view_data, budget_bytes)
        notice = _build_notice(view_data, include_values, overviews)
    summary = payload.build_summary(view_data, PageEnvironment(notice))
    yield f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(summary.title)} · dy2lab</title>
<style>{(STATIC_DIRECTORY / "view.css").read_text(encoding="utf-8")}</style>
<body class="dy2lab-page"><main id="dy2lab"></main><noscript>{render_snapshot(view_data)}</noscript>
"""
    if isinstance(view_data, Report):
        yield _render_data_element("overviews", encode_json(overviews))
        yield _render_data_element("tensors", b"".join(boxes))
    for name in payload.PART_NAMES if isinstance(view_data, Report) else ("graph",):
        yield _render_data_element(name, encode_json(payload.build_part(view_data, name)))
    yield _render_data_element("summary", encode_json(summary))
    yield _render_graphviz_element()
    script = (STATIC_DIRECTORY / "view.js").read_text(encoding="utf-8")
    yield f'<script type="module">{script}</script>\n</body>\n</html>\n'


def _render_data_element(name: str, data: bytes) -> str:
    """Return a `<script>` element with `data` compressed. Base64 prevents user text from closing the element."""
    text = base64.b64encode(gzip.compress(data, compresslevel=1, mtime=0)).decode()
    return f'<script type="application/gzip" id="dy2lab-{name}">{text}</script>\n'


@cache
def _render_graphviz_element() -> str:
    return _render_data_element("graphviz", (STATIC_DIRECTORY / "graphviz.js").read_bytes())


def _collect_values(report: Report, budget_bytes: int) -> tuple[dict[int, EmbeddedOverview], list[bytes]]:
    """Return the overviews by step index, and the element data that their offsets refer to.

    Tensors are cropped: the cited steps share half of `budget_bytes`, and the other steps share the rest.
    """
    citations = [link for finding in report.findings for link in (finding, *finding.chain)]
    cited_indices = [citation.step for citation in citations if citation.step is not None]
    steps = _prioritize_steps(report, cited_indices)
    cited_byte_limit = _compute_byte_limit(budget_bytes // 2, [report.steps[index] for index in cited_indices])
    byte_limit = _compute_byte_limit(budget_bytes // 2, steps)
    overview_by_keys: dict[tuple[str | None, ...], EmbeddedOverview] = {}  # several steps can share their arrays
    offsets: dict[bytes, int] = {}
    used_bytes = 0
    for step in steps:
        if (keys := _get_array_keys(step)) in overview_by_keys:
            continue
        arrays = tensors.read_arrays(step)
        item_size = max((tensors.get_wire_dtype(array.dtype).itemsize for array in arrays.values()), default=1)
        element_limit = (cited_byte_limit if step.index in cited_indices else byte_limit) // item_size
        overview = tensors.build_overview(step, max(element_limit, MIN_ELEMENT_COUNT))
        boxes: dict[SideName, bytes] = {
            side.name: tensors.read_box(arrays[side.name], side.box) for side in overview.sides
        }
        new_boxes = [box for box in dict.fromkeys(boxes.values()) if box not in offsets]
        if used_bytes + sum(map(len, new_boxes)) > budget_bytes:
            break
        for box in new_boxes:
            offsets[box], used_bytes = used_bytes, used_bytes + len(box)
        overview_by_keys[keys] = EmbeddedOverview(overview, {name: offsets[box] for name, box in boxes.items()})
    overviews = {step.index: overview for step in steps if (overview := overview_by_keys.get(_get_array_keys(step)))}
    return overviews, list(offsets)


def _compute_byte_limit(budget_bytes: int, steps: list[Step]) -> int:
    """Return the number of bytes for each tensor of `steps` that fits in `budget_bytes`."""
    distinct_keys = {key for step in steps for key in _get_array_keys(step) if key}
    return budget_bytes // max(len(distinct_keys), 1)


def _get_array_keys(step: Step) -> tuple[str | None, ...]:
    return tuple(side.key if side else None for side in (step.left, step.right))


def _prioritize_steps(report: Report, cited_indices: list[int]) -> list[Step]:
    """Return the steps to embed: cited steps, neighbours of the first mismatch, final steps, mismatches, the rest."""
    steps = report.steps
    mismatch_indices = [step.index for step in steps if step.is_mismatch]
    neighbour_indices = (
        range(max(mismatch_indices[0] - 20, 0), min(mismatch_indices[0] + 20, len(steps))) if mismatch_indices else ()
    )
    final_indices = range(max(len(steps) - 5, 0), len(steps))
    order = chain(
        cited_indices,
        mismatch_indices[:1],
        neighbour_indices,
        final_indices,
        mismatch_indices[: MAX_STEP_COUNT // 2],
        range(len(steps)),
    )
    return list(islice(filter(_has_values, (steps[index] for index in dict.fromkeys(order))), MAX_STEP_COUNT))


def _has_values(step: Step) -> bool:
    return any(_get_array_keys(step))


def _build_notice(report: Report, include_values: bool, overviews: dict[int, EmbeddedOverview]) -> str:
    if not include_values:
        return "This file holds the source code that ran. Values were left out, in messages and in the graph too."
    notice = "This file holds source code and tensor values. Functions that did not run were left out."
    omitted_step_count = sum(map(_has_values, report.steps)) - len(overviews)
    sides = [side for embedded in overviews.values() for side in embedded.overview.sides]
    omissions = []
    if any(side.box != [IndexRange(0, size) for size in side.shape] for side in sides):
        omissions.append("large tensors are cropped")
    if omitted_step_count:
        omissions.append(f"the values of {omitted_step_count:,} steps are left out")
    return f"{notice} To keep it small, {' and '.join(omissions)}." if omissions else notice
