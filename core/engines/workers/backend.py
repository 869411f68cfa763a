"""The job backend that runs each job in a worker process, so that no crash or hang ends the caller."""

from __future__ import annotations

import itertools
import os
import pickle
import shutil
import signal
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ...base.errors import Dy2labError
from ...isolation.debug_target import DebugTarget
from ...isolation.file_overlay import get_pending_marker
from ...isolation.object_graph import ObjectGraph
from ...recording.run import Run
from ...recording.store import Store, StoreEntry, build_disk_full_error
from ..job import Job
from ..job_backend import RunFuture
from ..timeouts import Timeout
from . import transport
from .journal import read_records
from .layout import (
    CLAIMS_DIRECTORY,
    DISK_FULL_ERRNOS,
    DISK_FULL_STATUS,
    JOB_FILE,
    JOURNAL_FILE,
    LOG_FILE,
    ORIGINALS_DIRECTORY,
    TARGET_FILE,
    VALUES_FILE,
)
from .monitor import WaitResult, wait_for_worker
from .snapshot import can_fork, fork_snapshot
from .supervisor import Supervisor, WorkerHandle, get_root_directory, get_spawning_supervisor
from .support import WorkerSupport
from .worker import Request, run_spawned

MAX_IDLE_SNAPSHOT_COUNT = 3  # each can grow to the caller's memory size at the fork
_SPARE_WORKER_COUNT = 3  # a verdict starts with three runs
_SERIALIZATION_TIMEOUT = Timeout(600.0, is_wall_clock=False)
_MAX_LOG_CHARACTERS = 20_000
_idle_backends: list[weakref.ref[WorkerBackend]] = []  # those of finished `debug` calls that keep a snapshot
_idle_backends_lock = threading.Lock()


class WorkerBackend:
    """Runs the jobs of one `debug` call: in forks of a snapshot if possible, and otherwise in spawned workers."""

    def __init__(
        self, debug_target: DebugTarget, object_graph: ObjectGraph, store: Store, support: WorkerSupport
    ) -> None:
        self._debug_target, self._object_graph, self._store, self._support = debug_target, object_graph, store, support
        self._job_numbers = itertools.count(1)
        self._running: set[WorkerHandle] = set()
        self._snapshot: Supervisor | None = None
        self._is_serialized = self._is_finished = self._is_crash_confirmed = False
        self._serialization_error: str | None = None
        self._lock = threading.RLock()
        self._has_other_threads = threading.active_count() > 1
        with _report_full_disk():
            self._directory = Path(tempfile.mkdtemp(dir=get_root_directory()))
            store.cleanup.callback(_remove_directory, self._directory, os.getpid())
            (self._directory / CLAIMS_DIRECTORY).mkdir()
        if can_fork(support):
            with suppress(OSError):  # no memory or process is left for a fork
                self._snapshot = fork_snapshot(debug_target, object_graph, support)
                weakref.finalize(self, self._snapshot.close)
        self.is_forking = self._snapshot is not None
        if not self.is_forking:
            self._get_spawning_supervisor()  # its workers import Paddle during serialization
            self._serialize_target()

    def start(self, job: Job, *, writes_files: bool = False) -> RunFuture:
        """Start `job` in a new worker, and return its future."""
        request = Request(job, writes_files)
        if writes_files:
            get_pending_marker(self._directory / ORIGINALS_DIRECTORY).touch()
        with self._lock:
            self.is_forking &= self.has_snapshot
            handle = self._start_worker(request, forks=self.is_forking)

        def cancel_run() -> None:
            handle.kill()
            if job.shares_values:  # another run may rely on the values that this one wrote
                handle.wait_for_exit()
                self._read_journal(handle.directory)
            self._running.discard(handle)

        return RunFuture(partial(self._collect_run, request, handle), cancel_run)

    def cancel(self) -> None:
        """Kill every running worker."""
        while self._running:
            self._running.pop().kill()

    def finish(self) -> None:
        """Keep the snapshot for later runs, and replace the oldest ones that are kept with files."""
        self.cancel()
        self._is_finished = True
        with _idle_backends_lock:
            if self._snapshot:
                _idle_backends[:] = [*(ref for ref in _idle_backends if ref()), weakref.ref(self)]
            excess = _idle_backends[:-MAX_IDLE_SNAPSHOT_COUNT]
            del _idle_backends[:-MAX_IDLE_SNAPSHOT_COUNT]
        for reference in excess:
            if backend := reference():
                backend._release_snapshot()

    def detach_from_caller(self) -> None:
        """Let the caller change the model before the jobs start: they get it as it is now."""
        self._is_finished = True
        if self._snapshot:
            self._snapshot.wait_until_ready()  # it copies shared memory first

    def has_running_job(self) -> bool:
        """Return whether the worker of a started job has not exited yet. This does not block."""
        for handle in self._running:
            handle.supervisor.receive_replies(0)
        return not all(handle.has_exited for handle in self._running)

    @property
    def has_snapshot(self) -> bool:
        """Whether the snapshot process is still running."""
        return bool(self._snapshot and self._snapshot.is_alive)

    def request_exit(self) -> None:
        """Let the snapshot exit in the background. `close` does not block once `has_snapshot` is False."""
        self.cancel()
        if self._snapshot:
            self._snapshot.request_exit()

    def close(self) -> None:
        """End the workers and the snapshot. No job can be started afterwards."""
        self.cancel()
        if self._snapshot:
            self._snapshot.close()

    def retry_without_fork(self, job: Job, timeout: Timeout) -> Run | None:
        """Run `job`, which crashed in forked workers, in a spawned one. Return None unless the crash is gone."""
        if not self.is_forking or self._is_crash_confirmed:
            return None
        request = Request(job)
        with suppress(Dy2labError):  # the debug target cannot be serialized
            run = self._collect_run(request, self._start_worker(request, forks=False), timeout)
            if not run.has_crashed:
                self.is_forking = False
                return run
        self._is_crash_confirmed = True
        return None

    def _release_snapshot(self) -> None:
        with self._lock:
            if self._snapshot and not self._running:
                with suppress(Dy2labError):  # raised again if a later run needs the debug target
                    self._serialize_target()
                self._snapshot.close()

    def _get_spawning_supervisor(self) -> Supervisor:
        # Each spare costs an import of Paddle, which a single retry or a stepper's run does not justify.
        spare_count = 0 if self.is_forking or self._is_finished else _SPARE_WORKER_COUNT
        return get_spawning_supervisor(type(self._support).__name__, partial(run_spawned, self._support), spare_count)

    def _serialize_target(self) -> None:
        """Write the debug target for spawned workers, once. After `debug` has returned, only the snapshot has it."""
        if self._serialization_error:
            raise Dy2labError(self._serialization_error)
        if self._is_serialized:
            return
        try:
            if self._is_finished:
                handle = self._start_worker(Request(None), forks=True)
                result, _ = self._wait_for_run(handle, _SERIALIZATION_TIMEOUT, detects_deadlock=True)
                if result != "exited" or handle.status != 0:
                    raise Dy2labError("The process that held this report's model has exited. Call `debug` again.")
            else:
                with _report_full_disk():
                    transport.send_target(
                        self._debug_target, self._object_graph, self._support, self._directory / TARGET_FILE
                    )
        except Dy2labError as error:
            self._serialization_error = str(error)
            raise
        self._is_serialized = True

    def _start_worker(self, request: Request, *, forks: bool) -> WorkerHandle:
        if not forks:
            self._serialize_target()
        supervisor = self._snapshot if forks and self._snapshot else self._get_spawning_supervisor()
        directory = self._directory / str(next(self._job_numbers))
        with _report_full_disk():
            directory.mkdir()
            (directory / JOB_FILE).write_bytes(pickle.dumps(request))
        self._running.add(handle := supervisor.start_worker(directory))
        return handle

    def _collect_run(self, request: Request, handle: WorkerHandle, timeout: Timeout) -> Run:
        is_forked = handle.supervisor is self._snapshot
        is_eager = request.job is not None and request.job.run_kind.is_eager
        may_need_threads = is_eager and self._has_other_threads
        result, run = self._wait_for_run(handle, timeout, detects_deadlock=is_forked or may_need_threads)
        if request.writes_files:  # the worker removes it too, unless it crashed
            get_pending_marker(self._directory / ORIGINALS_DIRECTORY).unlink(missing_ok=True)
        is_blocked = result == "deadlock" or (result == "idle timeout" and self._has_other_threads)
        if is_forked and (is_blocked or handle.status is None):
            # A lock's owner, or the thread that the run waits for, may exist only in the caller.
            self.is_forking = False
            retry = request._replace(
                writes_files=request.writes_files and not (self._directory / ORIGINALS_DIRECTORY).exists()
            )
            return self._collect_run(retry, self._start_worker(retry, forks=False), timeout)
        if result == "deadlock":
            raise Dy2labError(
                "The eager run deadlocked in a worker process, which has none of this process's other threads. "
                "If the model waits for one of those, pass `isolate=False` to run in this process."
            )
        if handle.status is None:
            raise Dy2labError("The process that supervises the workers exited during a run. Call `debug` again.")
        if "seconds" not in run.metadata and not run.failure:
            log_path = handle.directory / LOG_FILE
            log = log_path.read_text(errors="replace")[-_MAX_LOG_CHARACTERS:] if log_path.exists() else ""
            if result != "exited":
                run.record_abnormal_exit("hang", timeout.describe_expiry(), log)
            elif log_path.exists():
                run.record_abnormal_exit("crash", _describe_exit(handle.status), log)
            else:
                raise Dy2labError(f"A worker could not start: {_describe_exit(handle.status)}.")
        return run

    def _wait_for_run(
        self, handle: WorkerHandle, timeout: Timeout, *, detects_deadlock: bool
    ) -> tuple[WaitResult, Run]:
        is_forked = handle.supervisor is self._snapshot
        result = wait_for_worker(handle, timeout, is_forked=is_forked, detects_deadlock=detects_deadlock)
        self._running.discard(handle)
        if handle.status == DISK_FULL_STATUS:
            raise build_disk_full_error()
        run = self._read_journal(handle.directory)
        if "refusal" in run.metadata:
            raise Dy2labError(run.metadata["refusal"])
        return result, run

    def _read_journal(self, directory: Path) -> Run:
        run, path = Run(), directory / JOURNAL_FILE
        for record in read_records(path):
            if isinstance(record, StoreEntry):
                self._store.add_entry(record, directory / VALUES_FILE)
            else:
                run.add_record(record)
        path.unlink(missing_ok=True)
        return run


def _remove_directory(directory: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _report_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            raise build_disk_full_error() from error
        raise


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"the process ended with status {status}"
    name = {member.value: member.name for member in signal.Signals}.get(-status, f"signal {-status}")
    return f"the process was ended by {name}" + (", perhaps for lack of memory" if name == "SIGKILL" else "")
