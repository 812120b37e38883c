"""The interface of the thread, process and Dask executors."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol


class Executor(Protocol):
    """A concurrent `map`. The thread executor is `midas_es.common.concurrency.map_bounded`."""

    def __call__[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterator[Result]:
        """Yield `task(item)` for each of `items` in order, prefetching a bounded number of items."""
