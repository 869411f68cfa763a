"""Opens an exported model with `paddle.inference`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle.inference

from ...importer import read_program
from ...importer.legacy_programs import LEGACY_SUFFIX, is_legacy_program
from ...ir.types import TensorType
from ..export_options import ExportOptions
from ..internal_errors import mark_errors_as_internal
from ..run_kind import RunProgram
from .tensors import create_tensor

_STDOUT_DESCRIPTOR = 1
_GPU_POOL_MEGABYTES = 100  # the initial size; the pool grows
# A handle rejects any other dtype, or converts it without an error.
_HANDLE_DTYPES = frozenset({"bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"})


def register_custom_ops() -> None:
    """Trigger the registration of custom ops that the first `create_predictor` of a process performs.

    That registration aborts the process once the probe op exists, so it must come first. Loading an invalid program
    suffices.
    """
    with tempfile.TemporaryDirectory() as directory, suppress(ValueError):
        (program_file := Path(directory, "invalid.json")).write_text("{}")
        config: Any = paddle.inference.Config(str(program_file), "")
        # A predictor sets the thread count of the whole process. Paddle defines this variable on import.
        config.set_cpu_math_library_num_threads(int(os.environ.get("OMP_NUM_THREADS", 1)))
        paddle.inference.create_predictor(config)


def open_predictor(prefix: str, options: ExportOptions, configure: Callable[[Any], None] | None = None) -> RunProgram:
    """Create a predictor whose `Config` is passed to `configure` first, and then changed as `options` say.

    Call it only in a worker, since a faulty pass can abort the process.
    """
    parameter_path = prefix + ".pdiparams"
    is_legacy = is_legacy_program(options.files or "")
    program_path = prefix + (LEGACY_SUFFIX if is_legacy else ".json")
    config: Any = paddle.inference.Config(program_path, parameter_path if os.path.isfile(parameter_path) else "")
    device_type, _, device_index = paddle.device.get_device().partition(":")
    if configure:
        configure(config)
    elif device_type == "gpu":
        config.enable_use_gpu(_GPU_POOL_MEGABYTES, int(device_index))
    if not options.uses_onednn:
        config.disable_onednn()
    for name in options.deleted_passes:
        config.delete_pass(name)
    if options.pass_log_path and is_legacy:  # there, `switch_ir_debug` writes a file for each pass
        Path(options.pass_log_path).write_text("\n".join(config.pass_builder().all_passes()), "utf-8")
    elif options.pass_log_path:
        # Unlike the statistics of each pass, this output does not depend on glog's level.
        config.switch_ir_debug(True)
        with open(options.pass_log_path, "wb") as log:
            os.dup2(log.fileno(), _STDOUT_DESCRIPTOR)  # not restored, since the worker runs no other job
    place = paddle.CUDAPlace(config.gpu_device_id()) if config.use_gpu() else paddle.CPUPlace()
    predictor = paddle.inference.create_predictor(config)
    if options.uses_handles and _has_only_handle_dtypes(prefix):
        return partial(_run_with_handles, predictor)
    return lambda arrays: predictor.run([create_tensor(np.asarray(array), place) for array in arrays])


@mark_errors_as_internal()
def _has_only_handle_dtypes(prefix: str) -> bool:
    body = read_program(prefix).body
    types = (value.type for value in (*body.args, *body.results))
    return all(isinstance(value_type, TensorType) and value_type.dtype in _HANDLE_DTYPES for value_type in types)


def _run_with_handles(predictor: Any, arrays: list[np.ndarray]) -> list[Any]:
    for name, array in zip(predictor.get_input_names(), arrays, strict=True):
        handle = predictor.get_input_handle(name)
        handle.reshape(list(array.shape))
        handle.copy_from_cpu(np.asarray(array, order="C"))
    predictor.run()
    outputs = (predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names())
    return [create_tensor(output, paddle.CPUPlace()) for output in outputs]
