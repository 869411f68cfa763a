"""The child process that imports and checks case files."""

from __future__ import annotations

import atexit
import dataclasses
import faulthandler
import importlib
import io
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..core.base.errors import Dy2labError
from ..core.base.python_compat import get_signature
from ..core.base.span import Span
from ..core.engines.workers.process import ChildProcess, kill_on_parent_exit
from .loading import describe_exception, load_arguments
from .paths import ensure_parent_directory
from .result import CheckRequest, CheckResult

_EXIT_TIMEOUT_SECONDS = 5.0


def serve_requests(connection: Any, redirects_stdout: bool) -> None:
    """Reply to each request with "loading", "loaded", and then its result and whether this process is reusable."""
    _configure_output(redirects_stdout)
    with suppress(EOFError):  # there are no more cases
        while True:
            request, preloads_paddle = connection.recv()
            is_forking = preloads_paddle and _try_preload_paddle()
            importlib.import_module("..api", __package__)  # before the case's `queue.py` can shadow a standard module
            connection.send("loading")
            result = _check_in_fork(request, connection) if is_forking else _check_and_flush(request, connection)
            connection.send((result, is_forking))


def _check_in_fork(request: CheckRequest, connection: Any) -> CheckResult:
    """Check the case in a fork, so that its side effects do not affect the next case. Exit if the fork does."""

    def run_case(fork_connection: Any) -> None:
        kill_on_parent_exit()
        connection.close()
        fork_connection.send(_check_and_flush(request, fork_connection))
        atexit._run_exitfuncs()  # they remove temporary files

    process = ChildProcess.fork(run_case, shares_process_group=True)
    try:
        connection.send(process.connection.recv())  # "loaded"
        return process.connection.recv()
    except EOFError:
        if (status := process.wait_for_exit(_EXIT_TIMEOUT_SECONDS) or 0) < 0:
            faulthandler.disable()
            with suppress(OSError):  # SIGKILL has no handler
                signal.signal(-status, signal.SIG_DFL)
            signal.raise_signal(-status)
        os._exit(status)
    finally:
        process.close(_EXIT_TIMEOUT_SECONDS)


def _check_and_flush(request: CheckRequest, connection: Any) -> CheckResult:
    result = _check_case(request, on_loaded=lambda: connection.send("loaded"))
    for stream in (sys.__stdout__, sys.__stderr__):
        print(end="", file=stream, flush=True)
    return result


def _configure_output(redirects_stdout: bool) -> None:
    if redirects_stdout:
        os.dup2(2, 1)
        sys.stdout = sys.stderr  # the old stream may still treat descriptor 1 as seekable
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    warnings.filterwarnings("ignore", module=r"paddle\b")
    os.environ.setdefault("GLOG_minloglevel", "2")


def _try_preload_paddle() -> bool:
    """Import Paddle, and return whether a fork of this process can use it. The case reports an import error."""
    try:
        from ..core.engines.target import preload_paddle

        return preload_paddle()
    except Exception:  # a broken Paddle installation can raise any exception during its import
        return False


def _check_case(request: CheckRequest, on_loaded: Callable[[], None]) -> CheckResult:
    case, result = request.case, CheckResult(request.case)
    try:
        try:
            case_function, arguments = load_arguments(case)
        finally:
            on_loaded()
        overrides = {"mode": request.mode, "timeout": request.timeout}
        arguments |= {name: value for name, value in overrides.items() if value}
        report = _run_case(request, case_function, arguments)
        result = CheckResult(case, str(report), report.to_dict())
        if request.html_path and (request.writes_html_on_match or report.verdict != "match"):
            report.to_html(ensure_parent_directory(request.html_path), values=request.includes_values)
        if request.archive_path:
            report.save(ensure_parent_directory(request.archive_path), values=request.includes_values)
        return result
    except Dy2labError as error:
        return dataclasses.replace(result, error=" ".join(str(error).split("\n")))
    except BaseException as error:
        return dataclasses.replace(result, error=f"{case.label} could not run: {describe_exception(error)}")


def _run_case(request: CheckRequest, case_function: Any, arguments: dict[str, Any]) -> Any:
    from ..api import debug, export_command, export_model, fallback_definition
    from ..notebook_ext.progress import case_label

    case_label.set(request.case.label)
    code = getattr(case_function, "__code__", None)
    fallback_definition.set(code and Span(code.co_filename, code.co_firstlineno))
    if request.export_prefix is None:
        export_command.set(f"dy2lab export {shlex.quote(request.case.label)} exported/model")
        return debug(**arguments)
    for name in ("output_spec", "input_names_after_prune"):
        if arguments.get(name) is not None:
            raise Dy2labError(f"`export_model` keeps every input and output, so it cannot apply the case's `{name}`.")
    debug_options, export_options = (get_signature(function).parameters for function in (debug, export_model))
    keywords = {name: value for name, value in arguments.items() if name not in debug_options}
    options = {name: value for name, value in arguments.items() if name in debug_options and name in export_options}
    options["kwargs"] = {**(arguments.get("kwargs") or {}), **keywords}
    return export_model(path=request.export_prefix, converter=request.converter, **options)
