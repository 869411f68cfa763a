"""Checks each `paddle.jit.save` of the user's code, with its own model, spec and options."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from ..base.errors import Dy2labError
from ..engines.export_options import ExportOptions
from ..engines.paddle_export import intercept_saves
from ..engines.run_kind import SAVED
from ..engines.save_call import SaveCall
from ..engines.target import TargetContext, build_target_context
from ..isolation.debug_target import Arguments
from ..report.model import Report, Steps
from .debugger import debug_target
from .export_spec import unwrap_data_parallel
from .exporter import export_target
from .save_inputs import InputArrays, select_inputs

_EXPORT_CALL = "dy2lab.export_model(model, path, x, input_spec=spec)"
_LAYOUT_KEYWORDS = frozenset({"combine_params", "separate_parameters"})  # they change only how the files are split
_PRUNING_KEYWORDS = ("output_spec", "input_names_after_prune")


class ExportRejectedError(Dy2labError):
    """Raised in place of `jit.save` if `export_model` writes nothing. A report has the reason."""


@dataclass(frozen=True)
class SaveWatcher:
    """Checks saves, with the options of `dy2lab run`."""

    exports: bool = False  # `export_model` writes the files, instead of `jit.save`
    input_file: InputArrays | None = None
    timeout: float | None = None
    export_call: str = _EXPORT_CALL  # which a failing report may suggest
    announce_report: Callable[[Report], None] = lambda _: None  # called before the user's `jit.save` runs

    def watch_saves(
        self, add_report: Callable[[Report], None], suspend_calls: Callable[[], AbstractContextManager[None]]
    ) -> AbstractContextManager[None]:
        """Return a context that passes the report of each save to `add_report`. A check runs in `suspend_calls()`."""

        def handle_save(call: SaveCall) -> bool:
            # `--export` replaces only `jit.save`, and not a conversion before it.
            watcher = self if call.path is not None else replace(self, exports=False, export_call=_EXPORT_CALL)
            with suspend_calls():
                add_report(report := watcher._build_report(call))
            self.announce_report(report)
            if watcher.exports and report.verdict != "match":
                raise ExportRejectedError(f"`export_model` wrote nothing to {call.path}, so the script was stopped.")
            return not self.exports

        return intercept_saves(handle_save)

    def _build_report(self, call: SaveCall) -> Report:
        try:
            return self._check_save(call)
        except Exception as error:  # the user's code must continue as it does without dy2lab
            name = getattr(call.target, "__qualname__", type(call.target).__name__)
            reason = str(error) if isinstance(error, Dy2labError) else f"\n{type(error).__name__}: {error}"
            summary = f"The `jit.save` of `{name}` was not checked. {reason}"
            if self.exports or self.input_file:
                raise Dy2labError(summary) from None
            return Report("not-compared", name, "Paddle", SAVED.name, summary, (), (), Steps(), (), (), {})

    def _check_save(self, call: SaveCall) -> Report:
        if call.keywords.get("skip_forward"):
            raise Dy2labError("With `skip_forward`, it saves only other methods. Pass each to `dy2lab.debug`.")
        context = _build_context(call)
        if not all(context.framework.api.get_flags("FLAGS_enable_pir_api").values()):
            raise Dy2labError("It uses Paddle's old IR. Remove `OldIrGuard` or `FLAGS_enable_pir_api=0` to check it.")
        inputs, description = select_inputs(context, call.recorded_inputs, self.input_file, self.timeout)
        options = {
            "timeout": self.timeout,
            "fallback_definition": call.location,
            "report_progress": lambda _: None,
            "has_side_effects": False,
        }
        notes = []
        if self.exports:
            if name := next((name for name in _PRUNING_KEYWORDS if call.keywords.get(name) is not None), None):
                raise Dy2labError(f"`export_model` keeps every input and output, so it cannot apply `{name}`.")
            report = export_target(call.target, call.path, inputs, spec=context.debug_target.spec, **options)
        else:
            export, notes = _build_export_options(call)
            is_pruned = any(call.keywords.get(name) is not None for name in _PRUNING_KEYWORDS)
            options["get_export_call"] = None if is_pruned else lambda: self.export_call
            report = debug_target(call.target, inputs, spec=call.input_spec, export=export, **options)
        return replace(report, summary=f"{report.summary} {description}", notes=(*report.notes, *notes))


def _build_context(call: SaveCall) -> TargetContext:
    """Return the context of the saved model, with the spec that `jit.save` uses: that of `to_static`, if it has one."""
    inputs = list(call.recorded_inputs) or [Arguments((), {})]
    context = unwrap_data_parallel(build_target_context(call.target, inputs, None, call.location), None)
    if context.has_spec:
        return context
    return build_target_context(context.debug_target.target, inputs, call.input_spec, call.location)


def _build_export_options(call: SaveCall) -> tuple[ExportOptions, list[str]]:
    """Return the options that repeat `call`, and a note on each that cannot be repeated."""
    keywords, notes = {name: value for name, value in call.keywords.items() if name not in _LAYOUT_KEYWORDS}, []
    output_spec, input_names = (keywords.pop(name, None) for name in _PRUNING_KEYWORDS)
    if output_spec is not None and not all(isinstance(item, int) for item in output_spec):
        output_spec, notes = None, ["`output_spec` does not give positions, so the check kept every output."]
    options = ExportOptions(
        output_spec=None if output_spec is None else tuple(output_spec),
        input_names=None if input_names is None else tuple(input_names),
        skip_prune_program=bool(keywords.pop("skip_prune_program", False)),
        spec_source="none",
        further_keywords=tuple(keywords.items()),
    )
    return options, notes
