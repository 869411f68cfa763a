"""`dy2lab run`: runs an unedited script under `watch_conversions`, and prints its reports."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from ..api import Report
from ..core.base.causes import Cause
from ..core.base.errors import Dy2labError
from ..core.orchestration.save_watcher import ExportRejectedError, SaveWatcher
from ..core.orchestration.watchers import watch_conversions
from ..core.report import model
from .input_arrays import read_input_arrays
from .loading import describe_exception
from .paths import ensure_parent_directory
from .script import compile_script, execute_script


def run_script_command(options: argparse.Namespace) -> int:
    """Run the script that `options` name, print the reports, and return the exit status."""
    argv = options.argv[options.argv[0] == "--" :]  # older releases of argparse keep the separator
    script, process_id = argv[0], os.getpid()
    code = compile_script(script)
    input_file = None if options.inputs is None else read_input_arrays(options.inputs)
    # The script may change the working directory, and replace or close the streams.
    page_directory, archive_directory = (path and path.absolute() for path in (options.html, options.save))
    stdout, stderr = _duplicate_stream(sys.stdout), _duplicate_stream(sys.stderr)
    if options.json:
        os.dup2(stderr.fileno(), sys.stdout.fileno())

    def announce_report(report: model.Report) -> None:
        if not options.export and any(finding.cause in (Cause.CRASH, Cause.HANG) for finding in report.findings):
            print(report, file=stderr, flush=True)  # the script's own `jit.save` may end this process

    input_option = ["--inputs", options.inputs] if input_file else []
    export_command = shlex.join(["dy2lab", "run", "--export", *input_option, *argv])
    save_watcher = SaveWatcher(options.export, input_file, options.timeout, export_command, announce_report)
    with watch_conversions(save_watcher, Report.of, []) as reports:
        error = execute_script(code, argv)
        if os.getpid() != process_id:  # a process that the script forked
            raise error or SystemExit
    if isinstance(error, Exception) and not isinstance(error, Dy2labError):
        sys.excepthook(type(error), error, error.__traceback__)
    for stream in (sys.stdout, sys.stderr):
        if stream and not getattr(stream, "closed", False):
            stream.flush()
    sys.stdout, sys.stderr = (stderr if options.json else stdout), stderr
    if options.json or reports:
        text = (
            json.dumps([report.to_dict() for report in reports], indent=2)
            if options.json
            else "\n\n".join(map(str, reports))
        )
        print(text, file=stdout, flush=True)
    _write_reports(reports, page_directory, archive_directory, options.values)
    return _decide_exit_status(script, reports, error, options)


def _duplicate_stream(stream: TextIO) -> TextIO:
    return open(os.dup(stream.fileno()), "w", buffering=1, encoding=stream.encoding, errors="backslashreplace")


def _write_reports(
    reports: Sequence[Report], page_directory: Path | None, archive_directory: Path | None, includes_values: bool
) -> None:
    for number, report in enumerate(reports, 1):
        stem = f"{number}-{re.sub(r'[^A-Za-z0-9_.]+', '_', report.target)}"
        outputs = (page_directory, ".html", report.to_html), (archive_directory, ".dy2lab", report.save)
        for directory, suffix, write_report in outputs:
            if directory:
                write_report(ensure_parent_directory(directory / (stem + suffix)), values=includes_values)


def _decide_exit_status(
    script: str, reports: Sequence[Report], error: BaseException | None, options: argparse.Namespace
) -> int:
    """Return 0 or 1, or raise `Dy2labError` if the script ended with an `error` that no report explains."""
    if isinstance(error, KeyboardInterrupt):
        raise error
    if error is not None:
        message = _describe_error(script, error)
        if not (isinstance(error, ExportRejectedError) or any(report.verdict == "failed" for report in reports)):
            raise Dy2labError(message)
        print(f"dy2lab: {Dy2labError(message)}", file=sys.stderr)
    elif not reports:
        raise Dy2labError(
            f"{script} called neither `paddle.jit.save` nor a `to_static` function, so nothing was checked."
        )
    elif (options.export or options.inputs) and all(report.call_count for report in reports):
        raise Dy2labError(f"{script} did not call `paddle.jit.save`, to which `--export` and `--inputs` apply.")
    return int(any(report.verdict != "match" for report in reports))


def _describe_error(script: str, error: BaseException) -> str:
    if isinstance(error, Dy2labError):
        return " ".join(str(error).split("\n"))
    if not isinstance(error, SystemExit):
        return f"{script} raised {describe_exception(error)}"
    return (
        f"{script} exited with status {error.code}."
        if isinstance(error.code, int)
        else f"{script} exited: {error.code}"
    )
