"""Ordered, concurrent mapping with bounded prefetch."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

DEFAULT_MAX_WORKERS = 8


def prefetch_items[T](items: Iterable[T], prefetch_count: int) -> Iterator[T]:
    """Yield `items` in order, consuming `prefetch_count` items beyond the one that is yielded."""
    pending: deque[T] = deque()
    for item in items:
        pending.append(item)
        if len(pending) > prefetch_count:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


def map_bounded[Item, Result](
    task: Callable[[Item], Result], items: Iterable[Item], max_workers: int = DEFAULT_MAX_WORKERS
) -> Iterator[Result]:
    """Yield `task(item)` for each of `items` in order, with a thread per core, up to `max_workers`.

    At most two items per thread are pending, which bounds the memory in use.
    """
    thread_count = min(os.process_cpu_count() or 1, max_workers)
    pool = ThreadPoolExecutor(thread_count)
    try:
        for future in prefetch_items((pool.submit(task, item) for item in items), 2 * thread_count - 1):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)
