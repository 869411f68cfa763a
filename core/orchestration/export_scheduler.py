"""The scheduler of the modes that export, which saves the model once and loads those files in later runs."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..engines.export_options import ExportOptions
from ..engines.job_backend import RunFuture
from ..engines.run_kind import EAGER, RunKind
from ..engines.timeouts import Timeout
from ..isolation.debug_target import Call
from ..recording.run import Run
from .scheduler import RunScheduler

_REUSING_FIELDS = frozenset({"export", "budget"})  # a job with any other field needs its own conversion


class ExportScheduler(RunScheduler):
    """Keeps the files of its first exported run until `remove_files`."""

    saved_prefix = ""  # of those files, once that run has started
    _latest_eager: tuple[tuple[Call, ...], RunFuture] | None = None
    _save_options: ExportOptions | None = None
    _reusable_run: Run | None = None

    def start_run(self, calls: Sequence[Call], run_kind: RunKind, **fields: Any) -> RunFuture:
        options = fields.get("export", self.export_options)
        if run_kind is EAGER and fields.keys() <= {"skip_errors"}:
            self._latest_eager = tuple(calls), super().start_run(calls, run_kind, **fields)
            return self._latest_eager[1]
        if not run_kind.is_exported or options.files or options.onnx_file or options.copy_prefix:
            return super().start_run(calls, run_kind, **fields)
        if not self.saved_prefix:
            directory = tempfile.TemporaryDirectory(prefix="dy2lab-", ignore_cleanup_errors=True)
            self.saved_prefix = str(Path(self.store.cleanup.enter_context(directory), "model"))
            self._save_options = options.select_save_options()
            fields["export"] = replace(options, copy_prefix=self.saved_prefix)
            future = super().start_run(calls, run_kind, **fields)
            return RunFuture(partial(self._wait_for_saving, future), future.cancel)
        is_same_save = fields.keys() <= _REUSING_FIELDS and options.select_save_options() == self._save_options
        if self._reusable_run and is_same_save:
            metadata = self._reusable_run.metadata
            fields["export"] = replace(
                options,
                keeps_train_mode=False,  # the eager result that gives the structure of the outputs is in eval mode
                files=f"{self.saved_prefix}.json",
                input_paths=metadata.get("input_paths", ()),
                output_paths=tuple(metadata.get("returned_outputs", ())),
            )
        return super().start_run(calls, run_kind, **fields)

    def get_eager_run(self, calls: tuple[Call, ...]) -> Run:
        """Return an eager run of `calls`. That of the trials is reused if it made the same calls."""
        latest_calls, future = self._latest_eager or ((), None)
        return self.wait_for_eager_run(future if future and latest_calls == calls else self.start_run(calls, EAGER))

    def create_edited_scheduler(self, *args: Any, **kwargs: Any) -> RunScheduler:
        scheduler: Any = super().create_edited_scheduler(*args, **kwargs)
        scheduler._reusable_run = None  # the files lack the edits
        return scheduler

    def _wait_for_saving(self, future: RunFuture, timeout: Timeout) -> Run:
        """Return the first run. Its files are reused only if each tensor of the result is an output of its own."""
        run = future.result(timeout)
        tensor_paths = {path for result in run.results.values() for path, value in result.outputs if value.is_tensor}
        is_complete = self.export_options.output_spec is None and not run.metadata.get("lost_outputs")
        if not run.failure and is_complete and tensor_paths <= set(run.metadata.get("returned_outputs", ())):
            self._reusable_run = run
        return run

    def remove_files(self) -> None:
        """Delete the kept files. A later run, such as a stepper's, saves the model again."""
        self._reusable_run = None
        if self.saved_prefix:
            shutil.rmtree(Path(self.saved_prefix).parent, ignore_errors=True)
