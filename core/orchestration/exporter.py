"""`export_model`: selects the converter, and writes the files that it has verified."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.atomic_write import replace_files
from ..base.errors import Dy2labError
from ..base.python_compat import get_signature
from ..base.span import Span
from ..diagnosis.stages.symptom import describe_symptom
from ..engines.target import TargetContext, build_target_context
from ..importer.saved import find_conflicting_files
from ..isolation.debug_target import Arguments
from ..isolation.signature import get_target_function
from ..report.model import Report
from .debugger import build_report, write_stream_outputs
from .export_attempt import CONVERTERS, EXPORT_OPTIONS, ExportAttempt
from .export_spec import prepare_export

_SUFFIXES = (".json", ".pdiparams")
_CONVERTER_TITLES = {"dy2lab": "dy2lab's converter", "paddle": "Paddle's converter"}


def export_target(
    target: Any,
    path: Any,
    inputs: Sequence[Arguments],
    *,
    spec: Any,
    fallback_definition: Span,
    report_progress: Callable[[str], None],
    converter: str | None = None,
    timeout: float | None = None,
    has_side_effects: bool = True,
) -> Report:
    """Export `target` to the prefix `path` if the verdict is "match". `dy2lab.export_model` documents the options."""
    if converter is not None and not (isinstance(converter, str) and converter in CONVERTERS):
        raise Dy2labError(f"`converter` must be {' or '.join(map(repr, CONVERTERS))}; got {converter!r}.")
    prefix = _parse_prefix(path)
    report_progress("reading the model")
    target_context = build_target_context(target, inputs, spec, fallback_definition)
    if not target_context.framework.is_paddle:
        raise Dy2labError("`export_model` needs a model of real Paddle. `mini.jit.save` saves one of `dy2lab.mini`.")
    _require_example_calls(target_context)
    target_context, options = prepare_export(target_context, target, spec, EXPORT_OPTIONS)
    with ExitStack() as stack:

        def start_attempt(name: str, *, is_first: bool) -> ExportAttempt:
            attempt = ExportAttempt(
                name, target_context, options, timeout, report_progress, has_side_effects=has_side_effects and is_first
            )
            stack.callback(attempt.scheduler.remove_files)
            stack.callback(attempt.scheduler.job_backend.finish)
            return attempt

        first = attempt = start_attempt(converter or "dy2lab", is_first=True)
        has_keywords = any(arguments.kwargs for arguments in target_context.debug_target.inputs)
        notes = []
        if not (converter or first.is_match or has_keywords) and first.depends_on_converter:
            second = start_attempt("paddle", is_first=False)
            attempt, rejected = (second, first) if second.is_match else (first, second)
            notes.append(_describe_rejection(rejected))
        conclusion = attempt.conclusion
        write_stream_outputs(first.scheduler)
        conclusion.notes += notes
        report = replace(build_report(attempt.scheduler, conclusion), converter=attempt.converter)
        if report.verdict != "match":
            return report
        files = _write_files(attempt.scheduler.saved_prefix, prefix)
    return replace(report, notes=(*report.notes, *_describe_conflicts(prefix)), files=files)


def _require_example_calls(target_context: TargetContext) -> None:
    """Raise `Dy2labError` if a call does not fit the signature, as when only `input_spec` is given."""
    signature = get_signature(get_target_function(target_context.debug_target.target))
    for args, kwargs in target_context.debug_target.inputs:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise Dy2labError(
                f"`export_model` verifies the files on example calls, and these do not fit `{target_context.name}`: "
                f"{error}. Pass the arguments of a call after `path`, or several calls as `inputs`."
            ) from None


def _parse_prefix(path: Any) -> str:
    """Return `path` as text. Raise `Dy2labError` if it cannot be the prefix of a saved model."""
    prefix = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(prefix, str) or "\0" in prefix or os.path.basename(prefix) in ("", ".", ".."):
        raise Dy2labError(f"`path` must be a path that ends in a file name, such as 'models/net'; got {path!r}.")
    if directory := next((prefix + suffix for suffix in _SUFFIXES if os.path.isdir(prefix + suffix)), None):
        raise Dy2labError(f"Cannot write {directory}: it is a directory.")
    ancestor = next(parent for parent in Path(prefix).absolute().parents if os.path.exists(parent))
    if not (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
        raise Dy2labError(f"Cannot write {prefix}.json: {ancestor} is not a writable directory.")
    return prefix


def _write_files(source_prefix: str, prefix: str) -> tuple[str, ...]:
    """Copy the verified files to `prefix`. An earlier export's parameters are removed if the model has none."""
    sources = {prefix + suffix: Path(source_prefix + suffix) for suffix in _SUFFIXES}
    try:
        Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Dy2labError(f"Cannot create the directory of {prefix}: {error.strerror}.") from error
    replace_files({Path(file): source if source.is_file() else None for file, source in sources.items()})
    return tuple(file for file, source in sources.items() if source.is_file())


def _describe_rejection(attempt: ExportAttempt) -> str:
    """Return the note on the converter whose result the report does not show."""
    comparison, title = attempt.comparison, _CONVERTER_TITLES[attempt.converter]
    if comparison.is_match:
        return f"{title} was also tried. {attempt.conclusion.summary}"
    frames = comparison.failure.frames if comparison.failure else ()
    location = f" at {attempt.scheduler.sources.format_location(frames[-1])}" if frames else ""
    outcome = "fails" if comparison.failure else "gives other results"
    return f"{title} was also tried, and {outcome}{location}.{describe_symptom(comparison)}"


def _describe_conflicts(prefix: str) -> list[str]:
    return [
        f"`jit.load` also tries to load `{path}`, which is not part of this model. Move it, or export to another path."
        for path in find_conflicting_files(Path(f"{prefix}.json"))
    ]
