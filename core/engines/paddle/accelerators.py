"""Adapts runs to Paddle's builds for a GPU or another accelerator."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import paddle
from paddle.base import core

from ...recording.run import Run
from ..job import Job
from ..job_backend import RunFuture
from ..timeouts import Timeout
from ..workers.backend import WorkerBackend

_CINN_TIMEOUT_SECONDS = 600.0  # it compiles a program in the first call, with no sign of progress
_TF32_FLAGS = ("FLAGS_cudnn_allow_tf32", "FLAGS_cublas_allow_tf32")


def uses_accelerator() -> bool:
    """Return whether Paddle's current device is not the CPU."""
    return paddle.device.get_device() != "cpu"


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Return a context in which cuDNN and cuBLAS compute float32 in full. TF32's error exceeds the tolerance."""
    with ExitStack() as stack:
        if paddle.is_compiled_with_cuda():
            # Paddle 3.3 reads flags, and earlier releases read switches.
            flags = paddle.get_flags([name for name in _TF32_FLAGS if core.globals().is_public(name)])
            stack.callback(paddle.set_flags, flags)
            paddle.set_flags(dict.fromkeys(flags, False))
            for library in ("cudnn", "cublas"):
                if set_switch := getattr(core, f"set_{library}_switch", None):
                    stack.callback(set_switch, getattr(core, f"get_{library}_switch")())
                    set_switch(False)
        yield


class AcceleratorBackend(WorkerBackend):
    """Runs one worker at a time, since each holds the model in the device's memory. CINN gets time to compile."""

    def start(self, job: Job, *, writes_files: bool = False) -> RunFuture:
        """Return a future that starts `job` when its result is first requested."""
        start_worker = super().start

        def run_job(timeout: Timeout) -> Run:
            if paddle.is_compiled_with_cinn() and not (job.run_kind.is_eager or timeout.is_wall_clock):
                timeout = timeout._replace(seconds=timeout.seconds + _CINN_TIMEOUT_SECONDS)
            return start_worker(job, writes_files=writes_files).result(timeout)

        return RunFuture(run_job)
