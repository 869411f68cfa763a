"""A supervisor is a process that starts one worker for each job, and kills its workers when the caller exits.

It runs no model code, so it stays responsive whatever a worker does.
"""

from __future__ import annotations

import atexit
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path

import psutil

from .process import ChildProcess, Connection, Main, exit_lock, kill_group_members, kill_process_group

_IDLE_POLL_SECONDS, _EXIT_POLL_SECONDS, _REPLY_POLL_SECONDS = 0.5, 0.001, 0.02
_EXIT_TIMEOUT_SECONDS = 5.0


@dataclass(eq=False)
class WorkerHandle:
    """The state of the worker for the job in `directory`."""

    supervisor: Supervisor
    directory: Path
    pid: int = 0
    has_exited: bool = False
    status: int | None = None  # stays None if the supervisor exited first

    def wait_for_exit(self, timeout: float = float("inf")) -> bool:
        """Return whether the worker exited within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while not self.has_exited and (remaining := deadline - time.monotonic()) > 0:
            self.supervisor.receive_replies(min(remaining, _REPLY_POLL_SECONDS))
        return self.has_exited

    def kill(self) -> None:
        """Request that the supervisor kill the worker, if it is still running."""
        if not self.has_exited:
            self.supervisor.send_request("kill", self.directory)


class Supervisor:
    """The caller's side of a supervisor. All methods are thread-safe."""

    def __init__(self, process: ChildProcess) -> None:
        self.process, self._owner_pid = process, os.getpid()
        self._handles: dict[Path, WorkerHandle] = {}
        self._lock = threading.RLock()

    @property
    def is_alive(self) -> bool:
        """Whether this process owns the supervisor, and it still accepts requests."""
        with self._lock:
            is_open = self._owner_pid == os.getpid() and not self.process.connection.closed
            return is_open and self.process.get_status() is None

    def start_worker(self, directory: Path) -> WorkerHandle:
        """Request a worker for the job in `directory`, and return its handle."""
        with self._lock:
            self.receive_replies(0)  # unread replies would fill the connection's buffer
            handle = self._handles[directory] = WorkerHandle(self, directory)
            self.send_request("start", directory)
        return handle

    def wait_until_ready(self) -> None:
        """Wait until the supervisor serves requests, or has exited."""
        with self._lock:
            handle = self._handles[Path()] = WorkerHandle(self, Path())
            self.send_request("ping", Path())
        handle.wait_for_exit()

    def send_request(self, command: str, directory: Path) -> None:
        """Send `command`, which is "start", "kill", "ping" or "exit", for the job in `directory`."""
        with self._lock, suppress(OSError):  # `receive_replies` detects that the supervisor has exited
            self.process.connection.send((command, directory))

    def receive_replies(self, timeout: float) -> None:
        """Update the handles from the replies that are available, waiting `timeout` seconds for the first."""
        connection = self.process.connection
        with suppress(OSError, ValueError):
            connection.poll(timeout)
        with self._lock:
            try:
                while connection.poll():
                    directory, pid, status = connection.recv()
                    handle = self._handles[directory] if status is None else self._handles.pop(directory)
                    handle.pid, handle.status, handle.has_exited = pid, status, status is not None
            except (EOFError, OSError):
                self.close()

    def request_exit(self) -> None:
        """Let an idle supervisor exit without waiting for it, and close any other. `close` must still reap it."""
        with self._lock:
            if self._handles:
                self.close()
            else:
                self.send_request("exit", Path())

    def close(self) -> None:
        """End the supervisor and its workers."""
        if self._owner_pid != os.getpid():
            return
        with self._lock:
            is_orphaning = not self.is_alive
            self.send_request("exit", Path())
            self.process.close(_EXIT_TIMEOUT_SECONDS)
            while self._handles:
                handle = self._handles.popitem()[1]
                if is_orphaning and handle.pid:
                    kill_process_group(handle.pid)
                handle.has_exited = True


def serve_requests(
    connection: Connection, launch_worker: Callable[[Path], ChildProcess], root: Path, caller_pid: int
) -> None:
    """Start and kill workers on request. If the caller exits without an "exit" request, remove `root` too."""
    workers: dict[Path, ChildProcess] = {}
    command = ""
    try:
        # Processes that the caller forks inherit its end of `connection`, so end of file is not a sufficient test.
        while command != "exit" and _is_running(caller_pid):
            sentinels = [worker.connection for worker in workers.values() if not worker.connection.closed]
            timeout = _IDLE_POLL_SECONDS if len(sentinels) == len(workers) else _EXIT_POLL_SECONDS
            ready = wait([connection, *sentinels], timeout)
            for directory, worker in list(workers.items()):
                if worker.connection in ready:
                    worker.connection.close()
                if (status := worker.get_status()) is not None:
                    kill_group_members(worker.pid)  # processes that the model started
                    workers.pop(directory).close()
                    connection.send((directory, worker.pid, status))
            if connection in ready:
                command, directory = connection.recv()
                if command == "start":
                    workers[directory] = launch_worker(directory)
                    connection.send((directory, workers[directory].pid, None))
                elif command == "kill" and directory in workers:
                    workers[directory].kill()
                elif command == "ping":
                    connection.send((directory, 0, 0))
    except (EOFError, ConnectionError):
        time.sleep(_IDLE_POLL_SECONDS)  # a process closes its connections before its exit is visible
    finally:
        for worker in workers.values():
            worker.close()
    if command != "exit" and not _is_running(caller_pid):
        shutil.rmtree(root, ignore_errors=True)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _serve_with_spawned_workers(
    worker_main: Main, spare_count: int, root: Path, caller_pid: int, connection: Connection
) -> None:
    """Keep `spare_count` interpreters that have already imported the engine, and give each job to the oldest."""
    with exit_lock:
        spares = [ChildProcess.spawn(worker_main) for _ in range(spare_count)]

        def launch_worker(directory: Path) -> ChildProcess:
            spares.append(ChildProcess.spawn(worker_main))
            worker = spares.pop(0)
            with suppress(OSError):  # its exit status is reported
                worker.connection.send(directory)
            return worker

        try:
            serve_requests(connection, launch_worker, root, caller_pid)
        finally:
            for spare in spares:
                spare.close()


_lock = threading.RLock()
_roots: dict[int, Path] = {}  # by process id, since a fork of the caller must not share its parent's
_spawning_supervisors: dict[tuple[str, int], Supervisor] = {}


def get_root_directory() -> Path:
    """Return the temporary directory of this process, which is removed when the process exits."""
    with _lock:
        if os.getpid() not in _roots or not _roots[os.getpid()].is_dir():
            _roots[os.getpid()] = Path(tempfile.mkdtemp(prefix="dy2lab-"))
        return _roots[os.getpid()]


def get_spawning_supervisor(engine_name: str, worker_main: Main, spare_count: int) -> Supervisor:
    """Return the shared supervisor whose workers run `worker_main`, starting it if it is not running."""
    with _lock:
        supervisor = _spawning_supervisors.get((engine_name, spare_count))
        if supervisor is None or not supervisor.is_alive:
            # All runs must iterate a set of strings in one order. A random seed of the caller's cannot be read.
            hash_seed = os.environ.get("PYTHONHASHSEED", "")
            environment = os.environ | {"PYTHONHASHSEED": hash_seed if hash_seed.isdigit() else "0"}
            main = partial(_serve_with_spawned_workers, worker_main, spare_count, get_root_directory(), os.getpid())
            supervisor = Supervisor(ChildProcess.spawn(main, environment, subprocess.DEVNULL))
            _spawning_supervisors[engine_name, spare_count] = supervisor
        return supervisor


@atexit.register
def _clean_up_at_exit() -> None:
    for supervisor in _spawning_supervisors.values():
        supervisor.close()
    if root := _roots.get(os.getpid()):
        shutil.rmtree(root, ignore_errors=True)
