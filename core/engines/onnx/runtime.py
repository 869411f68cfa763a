"""Converts saved files with paddle2onnx, and runs ONNX files with onnxruntime. Use it only in a worker."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..export_options import ExportOptions
from ..run_kind import RunProgram
from .files import SUFFIX, OnnxFile
from .requirements import import_package

_ERROR_SEVERITY = 3


class OnnxConversionError(Exception):
    """paddle2onnx wrote no model. The message is its log."""


def open_onnx(prefix: str, options: ExportOptions) -> RunProgram:
    """Open `options.onnx_file` or, if that is None, a new conversion of the saved files at `prefix`."""
    path = options.onnx_file or _convert_files(prefix, options.onnx_opset)
    onnxruntime = import_package("onnxruntime")
    onnxruntime.disable_telemetry_events()
    session_options = onnxruntime.SessionOptions()
    session_options.log_severity_level = _ERROR_SEVERITY
    model = OnnxFile(path).expose_values(options.onnx_outputs) if options.onnx_outputs else path
    session = onnxruntime.InferenceSession(model, session_options, providers=["CPUExecutionProvider"])
    input_names = [item.name for item in session.get_inputs()]

    def run_session(arrays: list[np.ndarray]) -> list[Any]:
        return session.run(list(options.onnx_outputs), dict(zip(input_names, arrays, strict=True)))

    return run_session


def _convert_files(prefix: str, opset: int) -> str:
    """Return the path of the converted file. For most ops that it does not support, paddle2onnx aborts its process.

    A child process keeps that from ending the worker, whose crash would be retried. Without one, the crash is reported.
    """
    path, log_path = Path(prefix + SUFFIX), Path(prefix + ".log")
    log_path.write_text("")
    if sys.platform != "linux":
        _call_converter(prefix, opset)
    elif process_id := os.fork():
        os.waitpid(process_id, 0)
    else:
        try:
            with log_path.open("w", encoding="utf-8") as log:
                for descriptor in (1, 2):
                    os.dup2(log.fileno(), descriptor)
                signal.signal(signal.SIGABRT, signal.SIG_DFL)  # Paddle's handler prints a stack, which is slow
                with redirect_stdout(log), redirect_stderr(log):
                    _call_converter(prefix, opset)
        finally:
            os._exit(0)
    if not (path.is_file() and path.stat().st_size):  # if it cannot parse the files, it writes an empty one
        raise OnnxConversionError(log_path.read_text(encoding="utf-8", errors="replace") or "it wrote no file")
    return str(path)


def _call_converter(prefix: str, opset: int) -> None:
    parameter_path = prefix + ".pdiparams"
    with suppress(SystemExit):  # it logs an exception, and exits
        import_package("paddle2onnx").export(
            prefix + ".json",
            parameter_path if os.path.isfile(parameter_path) else "",
            prefix + SUFFIX,
            opset_version=opset,
            external_file=prefix + ".data",  # for a model above 2 GiB
            optimize_tool=None,  # the default tool installs packages with pip
        )
