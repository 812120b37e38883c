"""Tests with a real Dask scheduler and workers, each in a process that the test starts."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from midas_es.common.errors import InputError
from midas_es.execution import dask_executor
from tests.support.partitioning import assert_analyses_equal, force_small_partitions


@pytest.fixture
def start_nodes(monkeypatch, tmp_path):
    """Return a function that starts nodes and returns their processes and addresses."""
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    with ExitStack() as stack:

        def start_processes(count, *scheduler):
            command = [sys.executable, Path(__file__).with_name("dask_node.py"), *scheduler]
            processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(count)]
            for node in processes:
                stack.enter_context(node)
                stack.callback(node.kill)
            return [(node, node.stdout.readline().strip()) for node in processes]

        yield start_processes


def make_kill_callback(node, step):
    return lambda current_step: node.kill() if str(current_step).startswith(step) else None


def test_dask_executor_matches_local_results_when_worker_is_killed(
    start_nodes, run_on_dirty_dataset, unpartitioned_analysis, monkeypatch
):
    [(scheduler, address)] = start_nodes(1)
    (worker, _), _ = start_nodes(2, address)
    force_small_partitions(monkeypatch)
    assert_analyses_equal(run_on_dirty_dataset(scheduler=address), unpartitioned_analysis)

    actual = run_on_dirty_dataset(
        scheduler=address, progress=make_kill_callback(worker, "Cleaning the records: partition 1")
    )
    assert worker.poll() == -9
    assert_analyses_equal(actual, unpartitioned_analysis)
    first_suspect_id = unpartitioned_analysis.suspects["customer_id"][:1]
    assert actual.get_customer_details(first_suspect_id) == unpartitioned_analysis.get_customer_details(
        first_suspect_id
    )

    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(InputError, match=f"(Lost the|Cannot reach a) Dask scheduler at {address}"):
        run_on_dirty_dataset(
            scheduler=address, progress=make_kill_callback(scheduler, "Cleaning the records: partition 1")
        )


def test_dask_executor_times_out_without_workers(start_nodes, run_on_dirty_dataset, monkeypatch):
    [(_, address)] = start_nodes(1)
    monkeypatch.setattr(dask_executor, "WORKER_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(InputError) as raised:
        run_on_dirty_dataset(scheduler=address)
    assert raised.value.message.id == "execution.no-workers"


@pytest.mark.usefixtures("district")
def test_cli_reports_unreachable_scheduler_in_one_line(cli, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unused_socket:  # bound by this test, and not listening
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        result = cli("analyze", "region.csv", "--scheduler", address, "--out", "r.csv")
    assert result.exit_code == 1
    assert result.stderr.startswith(f"Cannot reach a Dask scheduler at {address}.")
    assert result.stderr.count("\n") == 1
    assert not Path("r.csv").exists()


@pytest.mark.usefixtures("district")
def test_cli_names_extra_when_dask_is_missing(cli, monkeypatch):
    monkeypatch.setattr(dask_executor, "find_spec", lambda _: None)
    assert "midas-es[dask]" in cli("analyze", "region.csv", "--scheduler", "unused").stderr
