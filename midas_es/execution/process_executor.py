"""Runs tasks in loky worker processes, one per core, because threads contend for the interpreter lock.

Each worker has its own loky executor. A worker's death breaks its whole executor, so a shared one would
lose the other workers' tasks, and could not tell which task to retry. loky does not import the user's
script, which therefore needs no `__main__` guard.
"""

import gc
import os
import pickle
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
lazy from multiprocessing import Pipe, resource_tracker

lazy from loky import ProcessPoolExecutor
lazy from loky.backend import resource_tracker as loky_resource_tracker

from midas_es.common.concurrency import map_bounded
from midas_es.common.errors import InputError
from midas_es.common.messages import Message

_MAX_ATTEMPT_COUNT = 2
# Otherwise glibc returns each large array to the system, and faults its pages in again for the next.
_MALLOC_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
# loky would take a partition's memory for a leak, and replace the worker with one that lacks the task.
_LOKY_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(2**62)}

_active_pool: ContextVar[_WorkerPool | None] = ContextVar("active_pool", default=None)
_worker_task: Callable[[Any], Any]  # set in worker processes only


def map_in_processes[Item, Result](task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `task(item)` for each of `items` in order. An item whose worker dies is retried once.

    The workers exit with the iteration, unless it is inside `reuse_workers`.

    Raises:
        InputError: Two workers died on the same item.
    """
    _start_resource_trackers()
    serialized_task = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
    shared_pool = _active_pool.get()
    workers: dict[int, _Worker] = defaultdict(shared_pool.acquire_worker if shared_pool else _Worker)
    try:
        yield from map_bounded(
            lambda item: workers[threading.get_ident()].run_task(serialized_task, item), items
        )
    finally:
        for worker in workers.values():
            if shared_pool and not shared_pool.is_closed:
                shared_pool.idle_workers.append(worker)
            else:
                worker.stop_process()


@contextmanager
def reuse_workers() -> Iterator[None]:
    """Keep the workers of `map_in_processes` until the outermost such block ends, so that they start once."""
    if _active_pool.get():
        yield
        return
    pool = _WorkerPool()
    try:
        with _active_pool.set(pool):
            yield
    finally:
        pool.is_closed = True
        for worker in pool.idle_workers:
            worker.stop_process()


class _WorkerPool:
    """The workers that are idle between two calls of `map_in_processes`."""

    def __init__(self) -> None:
        self.idle_workers: list[_Worker] = []
        self.is_closed = False

    def acquire_worker(self) -> _Worker:
        """Remove and return an idle worker, or create one."""
        with suppress(IndexError):
            return self.idle_workers.pop()
        return _Worker()


class _Worker:
    """One worker process, which is started on demand and replaced if it dies."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._loaded_task: bytes | None = None
        self._resources = ExitStack()

    def run_task(self, serialized_task: bytes, item: object) -> Any:
        """Return the task's result for `item`. `serialized_task` is large, so it is sent only once."""
        for _ in range(_MAX_ATTEMPT_COUNT):
            try:
                if self._executor is None:
                    self._start_process()
                if self._loaded_task is not serialized_task:
                    self._executor.submit(_load_task, serialized_task).result()
                    self._loaded_task = serialized_task
                return self._executor.submit(_run_loaded_task, item).result()
            except BrokenExecutor, BrokenPipeError:
                self.stop_process()
        raise InputError(
            Message(
                "execution.workers-died",
                "Two worker processes died on the same partition, probably for lack of memory. "
                "Close other programs, or work on a computer with more.",
            )
        )

    def stop_process(self) -> None:
        """End the process, if there is one, and wait for it."""
        self._executor = self._loaded_task = None
        self._resources.close()

    def _start_process(self) -> None:
        # Only this process holds the write end, so the worker reads end-of-file even if this one is killed.
        reader, writer = Pipe(duplex=False)
        self._resources.callback(reader.close)
        self._resources.callback(writer.close)
        self._executor = ProcessPoolExecutor(
            1,
            initializer=_initialize_worker,
            initargs=(reader,),
            env=_MALLOC_ENVIRONMENT | os.environ | _LOKY_ENVIRONMENT | _build_import_environment(),
        )
        self._resources.callback(self._executor.shutdown)
        with _block_terminal_signals():
            self._executor.submit(os.getpid).result()
        # With this copy open, loky would wait forever for the rest of a result whose sender was killed.
        self._executor._result_queue._writer.close()


def _build_import_environment() -> dict[str, str]:
    """Return the variables that give a child this process's `sys.path`, without the working directory."""
    return {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}


@contextmanager
def _block_terminal_signals() -> Iterator[None]:
    """Block SIGINT and SIGHUP in this thread. Its children inherit that, so only the parent reports them."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


@cache
def _start_resource_trackers() -> None:
    """Start the processes that remove loky's semaphores, without their warning after a killed run."""
    variables = _build_import_environment() | {"PYTHONWARNINGS": "ignore::UserWarning"}
    previous_values = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)  # the trackers take no environment argument
    try:
        with _block_terminal_signals():
            loky_resource_tracker.ensure_running()
            if sys.platform != "win32":
                resource_tracker.ensure_running()
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(previous_values)


def _initialize_worker(parent_connection: Any) -> None:
    """Silence this worker, and make it exit when the other end of `parent_connection` closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no signal mask to inherit
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null_descriptor, descriptor)
    threading.Thread(target=_exit_with_parent, args=(parent_connection,), daemon=True).start()


def _exit_with_parent(parent_connection: Any) -> None:
    with suppress(EOFError, OSError):
        parent_connection.recv_bytes()
    os._exit(0)


def _load_task(serialized_task: bytes) -> None:
    global _worker_task
    gc.unfreeze()
    _worker_task = pickle.loads(serialized_task)
    gc.collect()
    gc.freeze()  # the task is long-lived, so the collector need not traverse it


def _run_loaded_task(item: object) -> Any:
    return _worker_task(item)
