"""`dy2lab check` and `dy2lab export`: print the report of one case, or a table for several."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import queue
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core.base.errors import Dy2labError
from ..core.base.text_format import escape_control_characters
from .cases import Case, build_output_path, find_cases
from .checker import Checker
from .paths import validate_output_paths
from .result import CheckRequest, CheckResult
from .table import format_table


def run_check_command(options: argparse.Namespace) -> int:
    """Check the cases that `options` name, print the results, and return the exit status."""
    cases = list(dict.fromkeys(case for argument in options.cases for case in find_cases(argument)))
    is_batch = len(options.cases) > 1 or os.path.isdir(options.cases[0])
    requests, redirects_stdout = _build_requests(cases, options, is_batch), is_batch or options.json
    output_paths = [path for request in requests for path in (request.html_path, request.archive_path) if path]
    validate_output_paths(output_paths, [case.file for case in cases])
    check_start_time = time.time()
    results = _check_cases(requests, options.jobs, redirects_stdout)
    if options.fix and any(result.exit_status for result in results):
        from .fix import apply_patches

        if apply_patches(results, check_start_time, sys.stderr if options.json else sys.stdout):
            # A patch may be in a file that other cases import, so all are checked again.
            results = _check_cases(requests, options.jobs, redirects_stdout)
    if is_batch:
        _print_batch_results(results, options.json)
    else:
        _print_result(results[0], options.json)
    return max(result.exit_status for result in results)


def run_export_command(options: argparse.Namespace) -> int:
    """Export the case that `options` name, print the report, and return the exit status."""
    if os.path.isdir(options.case):
        raise Dy2labError(f"`FILE.py[:case]` must name one case; got the directory {options.case}.")
    (case,), prefix = find_cases(options.case), os.path.join(os.getcwd(), options.path)  # a final separator stays
    html_path, archive_path = (path and path.absolute() for path in (options.html, options.save))
    output_paths = [path for path in (html_path, archive_path) if path]
    validate_output_paths(output_paths, [case.file, Path(f"{prefix}.json"), Path(f"{prefix}.pdiparams")])
    request = CheckRequest(
        case,
        timeout=options.timeout,
        html_path=html_path,
        archive_path=archive_path,
        includes_values=options.values,
        export_prefix=prefix,
        converter=options.converter,
    )
    (result,) = _check_cases([request], 1, options.json)
    _print_result(result, options.json)
    return result.exit_status


def _build_requests(cases: Sequence[Case], options: argparse.Namespace, is_batch: bool) -> list[CheckRequest]:
    root_directory = _find_common_directory(cases)

    def resolve_output_path(option_path: Path | None, case: Case, suffix: str) -> Path | None:
        return (
            option_path
            and (build_output_path(option_path, root_directory, case, suffix) if is_batch else option_path).absolute()
        )

    return [
        CheckRequest(
            case,
            options.mode,
            options.timeout,
            html_path=resolve_output_path(options.html, case, ".html"),
            archive_path=resolve_output_path(options.save, case, ".dy2lab"),
            includes_values=options.values,
        )
        for case in cases
    ]


def _find_common_directory(cases: Sequence[Case]) -> Path | None:
    directories = [case.file.parent for case in cases]
    return Path(os.path.commonpath(directories)) if len({directory.anchor for directory in directories}) == 1 else None


def _check_cases(requests: Sequence[CheckRequest], job_count: int, redirects_stdout: bool) -> list[CheckResult]:
    """Run `requests` in up to `job_count` child processes, and return the results in the same order."""
    finished_counter = itertools.count(1)
    checkers = [Checker(redirects_stdout) for _ in range(min(job_count, len(requests)))]
    idle_checkers: queue.SimpleQueue[Checker] = queue.SimpleQueue()
    for checker in checkers:
        idle_checkers.put(checker)

    def check_case(request: CheckRequest) -> CheckResult:
        checker = idle_checkers.get()
        try:
            result = checker.check_case(request)
        finally:
            idle_checkers.put(checker)
        if len(requests) > 1 and sys.stderr.isatty():
            label = escape_control_characters(result.case.label)
            sys.stderr.write(f"[{next(finished_counter)}/{len(requests)}] {label}: {result.verdict}\n")
        return result

    thread_pool = ThreadPoolExecutor(len(checkers))
    try:
        return list(thread_pool.map(check_case, requests))
    except BaseException:
        for checker in checkers:
            checker.kill()
        raise
    finally:
        thread_pool.shutdown(cancel_futures=True)
        for checker in checkers:
            checker.close()


def _print_result(result: CheckResult, as_json: bool) -> None:
    if result.summary:
        print(json.dumps(result.summary, indent=2) if as_json else result.text)
    if result.error:
        print(f"dy2lab: {result.error}", file=sys.stderr)


def _print_batch_results(results: Sequence[CheckResult], as_json: bool) -> None:
    if not as_json:
        print(format_table(results))
        return
    rows = []
    for result in results:
        error = {"verdict": "error", "error": result.error} if result.error else {}
        rows.append({"case": result.case.label, **result.summary, **error})
    print(json.dumps(rows, indent=2))
