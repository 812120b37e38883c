"""Runs a Dask scheduler, or a worker of the scheduler given, on 127.0.0.1 only, and prints its address."""

import asyncio
import sys

from distributed import Scheduler, Worker
from distributed.comm import inproc

LOOPBACK_OPTIONS = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}


async def run_node(scheduler_address=None):
    async with (
        Worker(scheduler_address, nthreads=1, **LOOPBACK_OPTIONS)
        if scheduler_address
        else Scheduler(**LOOPBACK_OPTIONS) as node
    ):
        print(node.address, flush=True)
        await node.finished()


inproc.global_manager._ip = LOOPBACK_OPTIONS["host"]  # otherwise Dask looks up an external address
asyncio.run(run_node(*sys.argv[1:]))
