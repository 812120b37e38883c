"""Runs tasks on a Dask cluster. Workers are sent all their inputs, so they need no shared disk."""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

lazy import dask.config
lazy import distributed

from midas_es.common.concurrency import prefetch_items
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.execution.executor import Executor

CONNECT_TIMEOUT_SECONDS = 10.0
WORKER_TIMEOUT_SECONDS = 30.0  # long enough for a dead worker to be restarted
_MAX_PENDING_TASK_COUNT = 64
_LOCAL_EXECUTION_HINT = Message("execution.local-hint", "Or leave out --scheduler to work on this computer.")
_POLL_INTERVAL_SECONDS = 0.2


def create_dask_executor(address: str) -> Executor:
    """Return an executor for the scheduler at `address`.

    Raises:
        InputError: Dask is not installed, the scheduler is unreachable or has no workers, or a worker has
            another version of midas-es.
    """
    if not find_spec("distributed"):
        raise InputError(
            Message(
                "execution.dask-missing",
                '--scheduler needs Dask. Install it with pip install "midas-es[dask]".',
            ),
            _LOCAL_EXECUTION_HINT,
        )
    with _connect_client(address) as client:
        _wait_for_worker_threads(client, address)
        client_version = version("midas-es")
        for worker, worker_version in client.run(version, "midas-es", on_error="return").items():
            if worker_version != client_version and not isinstance(
                worker_version, OSError
            ):  # a worker may just have left
                raise InputError(
                    Message(
                        "execution.worker-version",
                        "The Dask worker {worker} does not have midas-es {version}. Install it there.",
                        worker=worker,
                        version=client_version,
                    )
                )
    return partial(_map_on_cluster, address)


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`, and translate cluster failures to `InputError`."""
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            Message(
                "execution.scheduler-unreachable",
                "Cannot reach a Dask scheduler at {address}. Check that it is running and that the "
                "address is the one it printed, such as tcp://10.0.0.5:8786.",
                address=address,
            ),
            _LOCAL_EXECUTION_HINT,
        ) from error
    try:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            yield client
    except distributed.KilledWorker as error:
        raise InputError(
            Message(
                "execution.dask-workers-died",
                "Several workers of {address} died on the same partition, probably for lack of memory. "
                "Give each more memory or fewer threads.",
                address=address,
            ),
            _LOCAL_EXECUTION_HINT,
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, OSError | CancelledError):
            raise
        raise InputError(
            Message(
                "execution.scheduler-lost",
                "Lost the Dask scheduler at {address}. Start it and run again.",
                address=address,
            ),
            _LOCAL_EXECUTION_HINT,
        ) from error
    finally:
        with suppress(OSError):
            client.close()


def _wait_for_worker_threads(client: Any, address: str) -> int:
    """Return the number of worker threads once there is one. Dask itself would wait without a timeout."""
    deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
    while not (thread_count := sum(client.nthreads().values())):
        if time.monotonic() > deadline:
            raise InputError(
                Message(
                    "execution.no-workers",
                    "The Dask scheduler at {address} has had no workers for {timeout:g} s. "
                    "Start some and run again.",
                    address=address,
                    timeout=WORKER_TIMEOUT_SECONDS,
                ),
                _LOCAL_EXECUTION_HINT,
            )
        time.sleep(_POLL_INTERVAL_SECONDS)
    return int(thread_count)


@dataclass
class _SerializedTask:
    """A large task that each worker deserializes once. Its caches are never sent to another worker."""

    payload: bytes

    @cached_property
    def task(self) -> Any:
        """The deserialized task."""
        return pickle.loads(self.payload)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _SerializedTask, (self.payload,)


def _run_task(serialized_task: _SerializedTask, item: object) -> Any:
    return serialized_task.task(item)


def _map_on_cluster[Item, Result](
    address: str, task: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `task(item)` for each of `items` in order.

    Nothing is scattered: the scheduler holds each item, and so can reassign it if a worker dies.
    """
    with _connect_client(address) as client:
        submit = partial(client.submit, pure=False)
        serialized_task = submit(_SerializedTask, pickle.dumps(task))
        prefetch_count = min(_wait_for_worker_threads(client, address) + 1, _MAX_PENDING_TASK_COUNT)
        futures = (submit(_run_task, serialized_task, item) for item in items)
        for future in prefetch_items(futures, prefetch_count):
            yield _wait_for_result(future, client, address)


def _wait_for_result(future: Any, client: Any, address: str) -> Any:
    timeout = 1
    while True:
        with suppress(TimeoutError):
            return future.result(timeout)
        _wait_for_worker_threads(client, address)
        timeout *= 2  # otherwise a result that is slow to fetch would never arrive
