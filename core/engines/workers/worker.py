"""Runs one job in a worker process."""

from __future__ import annotations

import faulthandler
import io
import os
import pickle
import stat
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ...base.errors import Dy2labError
from ...isolation.copying.placeholders import PlaceholderUseError
from ...isolation.debug_target import DebugTarget
from ...isolation.file_overlay import FileOverlay
from ...isolation.object_graph import ObjectGraph
from ...recording.run import PhaseStart, RunMetadata
from ...recording.store import StoreWriter
from ..job import Job
from ..runner import Runner
from . import transport
from .descriptors import InheritedFile
from .journal import JournalWriter
from .layout import (
    CLAIMS_DIRECTORY,
    DISK_FULL_ERRNOS,
    DISK_FULL_STATUS,
    JOB_FILE,
    JOURNAL_FILE,
    LOG_FILE,
    ORIGINALS_DIRECTORY,
    PROGRESS_FILE,
    TARGET_FILE,
    VALUES_FILE,
)
from .process import Connection
from .support import WorkerSupport


class Request(NamedTuple):
    """The content of a worker's job file."""

    job: Job | None  # None asks a forked worker to serialize the debug target for spawned workers
    writes_files: bool = False  # whether the user's own calls write to the real files


def read_request(directory: Path) -> Request:
    """Return the request in the job directory `directory`."""
    return pickle.loads((directory / JOB_FILE).read_bytes())


def flush_files(object_graph: ObjectGraph) -> list[int]:
    """Flush the regular files that the target references, and return their descriptors."""
    descriptors = []
    for _, file in object_graph.find_instances(io.IOBase):
        with suppress(OSError, ValueError):  # closed, or not backed by a descriptor
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # flushing a pipe can block
                descriptors.append(file.fileno())
                file.flush()
    return descriptors


def run_forked(
    directory: Path,
    debug_target: DebugTarget,
    object_graph: ObjectGraph,
    support: WorkerSupport,
    files: Sequence[InheritedFile],
) -> NoReturn:
    """Run the job in `directory` on the caller's own objects, of which this process has a private copy."""
    with _open_journal(directory) as emit:
        job, writes_files = read_request(directory)
        if job is None:
            transport.send_target(debug_target, object_graph, support, directory.parent / TARGET_FILE)
            _exit_worker()
        for file in files:
            if not file.is_writable:
                file.reopen_read_only()

        def redirect_open_files() -> None:
            referenced = flush_files(object_graph)
            for file in files:
                with suppress(OSError):  # the model has closed it
                    if file.is_writable:
                        offset = os.lseek(file.descriptor, 0, os.SEEK_CUR) if writes_files else file.offset
                        file._replace(offset=offset).redirect_to_copy(is_referenced=file.descriptor in referenced)

        overlay = FileOverlay(
            directory, directory.parent / ORIGINALS_DIRECTORY, writes_files, on_redirect=redirect_open_files
        )
        _run_job(directory, job, debug_target, object_graph, support, overlay, emit)
    _exit_worker()


def run_spawned(support: WorkerSupport, connection: Connection) -> NoReturn:
    """Wait for a job's directory, and run the job on a deserialized target. Unpickling `support` imported Paddle."""
    support.prepare_fork()
    directory = connection.recv()
    with _open_journal(directory) as emit, ExitStack() as stack:
        job, writes_files = read_request(directory)
        assert job is not None
        debug_target = stack.enter_context(transport.receive_target(directory.parent / TARGET_FILE))
        object_graph = ObjectGraph({"target": debug_target.target, "inputs": debug_target.inputs})
        overlay = FileOverlay(directory, directory.parent / ORIGINALS_DIRECTORY, writes_files)
        _run_job(directory, job, debug_target, object_graph, support, overlay, emit)
        _exit_worker()


def _exit_worker(status: int = 0) -> NoReturn:
    os._exit(status)  # Paddle's own shutdown is slow, and may crash after a failed conversion


@contextmanager
def _open_journal(directory: Path) -> Iterator[Callable[[Any], None]]:
    """Yield the function that appends a record. An exception in the block is dy2lab's, and is recorded as such."""
    try:
        log = os.open(directory / LOG_FILE, os.O_WRONLY | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        faulthandler.enable(2)
        tempfile.tempdir = str(directory)
        (directory / JOB_FILE).touch()  # the timeout counts from here
        with open(directory / JOURNAL_FILE, "ab", buffering=0) as journal:
            emit = JournalWriter(journal).write_record
            try:
                yield emit
            except (PlaceholderUseError, Dy2labError) as error:
                emit(RunMetadata(refusal=str(error)))
                _exit_worker()
            except BaseException as error:
                if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
                    raise
                emit(RunMetadata(refusal=f"Internal error in a worker of dy2lab:\n{traceback.format_exc()}"))
                _exit_worker()
    except OSError as error:
        if error.errno not in DISK_FULL_ERRNOS:
            raise
        _exit_worker(DISK_FULL_STATUS)


def _run_job(
    directory: Path,
    job: Job,
    debug_target: DebugTarget,
    object_graph: ObjectGraph,
    support: WorkerSupport,
    overlay: FileOverlay,
    emit: Callable[[Any], None],
) -> None:
    with (
        open(directory / VALUES_FILE, "wb", buffering=0) as values,
        open(directory / PROGRESS_FILE, "wb", 0) as progress,
    ):

        def report_progress(op_count: int) -> None:
            progress.write(b"%d\n" % op_count)

        def emit_record(record: Any) -> None:
            if isinstance(record, PhaseStart):
                report_progress(0)
                overlay.start_call(job.calls[record.call])
            emit(record)

        claims = directory.parent / CLAIMS_DIRECTORY if job.shares_values else None
        writer = StoreWriter(values, emit, job.budget, job.known_keys, job.requested_keys, claims)
        runner = Runner(job, debug_target, support.create_framework(), emit_record, writer)
        if sys.platform != "win32":  # a process that the model forks shares `values`, so it must record nothing
            os.register_at_fork(after_in_child=lambda: sys.settrace(None))
        live_state = debug_target.live_state
        with (
            support.watch_programs(report_progress),
            live_state.prepare_run(debug_target, job.calls, job.run_kind.is_eager) if live_state else nullcontext(),
        ):
            overlay.run_function(runner.run, object_graph)
