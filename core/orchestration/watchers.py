"""`watch_conversions`: joins the watcher of `to_static` calls and that of `jit.save`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from ..base.import_hook import call_after_import
from ..report.model import Report
from .save_watcher import SaveWatcher
from .watch.session import watch_calls

_ReportType = TypeVar("_ReportType")


@contextmanager
def watch_conversions(
    save_watcher: SaveWatcher, convert_report: Callable[[Report], _ReportType], reports: list[_ReportType]
) -> Iterator[list[_ReportType]]:
    """Yield `reports`, which receives, on any exit, the reports of the wrapped functions and then those of the saves.

    The watchers start after the block's own `import paddle`, so that it can first set Paddle's environment variables.
    """
    save_reports: list[Report] = []
    with ExitStack() as stack:
        stack.callback(lambda: reports.extend(map(convert_report, save_reports)))

        def start_watchers() -> None:
            call_watcher = stack.enter_context(
                watch_calls(lambda report: reports.append(convert_report(report)), timeout=save_watcher.timeout)
            )
            stack.enter_context(save_watcher.watch_saves(save_reports.append, call_watcher.suspend))

        with call_after_import("paddle", start_watchers):
            yield reports
