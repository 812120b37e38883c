import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.execution.process_executor import map_in_processes, reuse_workers


def list_workers(parent_pid=None):
    """Return the worker processes, without the resource trackers, which hold no data."""
    return [child for child in psutil.Process(parent_pid).children() if "--process-name" in child.cmdline()]


def is_process_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def compute_square_or_crash(marker_path, number):
    """Return the square of `number`. Kill this process on 3, unless `marker_path` exists."""
    if number == 3 and not (marker_path and marker_path.exists()):
        if marker_path:
            marker_path.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if number < 0:
        raise InputError(Message("test.negative", "No negatives."))
    return number**2


def test_map_in_processes_retries_item_and_leaves_no_worker(tmp_path):
    workers_before = list_workers()
    assert list(map_in_processes(partial(compute_square_or_crash, tmp_path / "died"), range(6))) == [
        0,
        1,
        4,
        9,
        16,
        25,
    ]
    assert (tmp_path / "died").exists()
    assert list_workers() == workers_before


@pytest.mark.parametrize(("number", "message_id"), [(3, "execution.workers-died"), (-1, "test.negative")])
def test_map_in_processes_raises_error_of_failed_item(number, message_id):
    with pytest.raises(InputError) as raised:
        list(map_in_processes(partial(compute_square_or_crash, None), [number]))
    assert raised.value.message.id == message_id


def retain_memory(buffers, megabytes):
    buffers.append(b"x" * (megabytes * 10**6))
    time.sleep(1.1 if megabytes else 0)  # loky checks a worker's memory once a second
    return os.getpid()


def test_map_in_processes_keeps_worker_whose_memory_grows():
    with reuse_workers():
        process_ids = [
            pid for size in (0, 350, 0) for pid in map_in_processes(partial(retain_memory, []), [size])
        ]
    assert len(set(process_ids)) == 1


def test_reuse_workers_keeps_workers_until_block_ends():
    with reuse_workers():
        assert list(map_in_processes(abs, [-1])) == [1]
        workers = list_workers()
        assert list(map_in_processes(str, [-1])) == ["-1"]
        assert list_workers() == workers != []
    assert list_workers() == []


def test_busy_worker_of_unguarded_script_exits_when_parent_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(
        "import time\n"
        "from midas_es.execution.process_executor import map_in_processes\n"
        "for _ in map_in_processes(time.sleep, [0, 600]):\n"
        "    print(flush=True)\n"
    )
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as parent:
        assert parent.stdout.readline() == b"\n"
        workers = list_workers(parent.pid)
        parent.kill()
        assert parent.communicate(timeout=60)[1] == b""
    assert workers
    deadline = time.monotonic() + 30
    while any(map(is_process_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
