"""Tests that an interrupted run leaves no partial output or copy of the records, and reports the cause."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from midas_es.reports.export import tables

pytestmark = pytest.mark.usefixtures("district")
FORCE_DISK_STORE_SCRIPT = (
    "from midas_es.pipeline import data_loading; data_loading.MAX_IN_MEMORY_ROW_COUNT = 0"
)
# Short sleeps, because Python handles a signal that arrives just before a sleep only after it.
DEFINE_WAIT_SCRIPT = (
    "import time; wait = lambda: (print(flush=True), [time.sleep(0.05) for _ in range(1200)])"
)
BLOCK_DURING_CLEANING_SCRIPT = f"""{FORCE_DISK_STORE_SCRIPT}; {DEFINE_WAIT_SCRIPT}
from contextlib import nullcontext
from midas_es.reports.terminal import console
console.show_progress = lambda: nullcontext(lambda step: str(step).startswith("Cleaning") and wait())
"""
BLOCK_DURING_WRITE_SCRIPT = (
    f"{DEFINE_WAIT_SCRIPT}; import xlsxwriter; xlsxwriter.Workbook.close = lambda _: wait()"
)
LIMIT_FILE_SIZE_SCRIPT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))"


@pytest.fixture
def run_analyze(tmp_path):
    """Return a function that runs a script and `analyze`, signals it, and returns exit code and stderr."""
    for name in "results.xlsx", "results.csv":
        (tmp_path / name).write_text("last week's")

    def read_files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run_process(setup_script, signal_number=None, output_name="results.xlsx"):
        initial_files, child_processes = read_files(), []
        program = f"{setup_script}\nfrom midas_es.cli.app import main; main()"
        with subprocess.Popen(
            [sys.executable, "-B", "-c", program, "analyze", "region.csv", "--out", output_name],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        ) as process:
            if signal_number:
                assert process.stdout.readline() == "\n"
                child_processes = psutil.Process(process.pid).children()
                assert child_processes or setup_script == BLOCK_DURING_WRITE_SCRIPT
                os.killpg(process.pid, signal_number)  # as a terminal does
            stderr = process.communicate(timeout=30)[1]
        deadline = time.monotonic() + 30
        while any(map(is_process_running, child_processes)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        if signal_number == signal.SIGKILL and setup_script == BLOCK_DURING_WRITE_SCRIPT:
            [temporary_directory] = tmp_path.glob(".midas-es-*")
            assert temporary_directory.stat().st_mode & 0o777 == 0o700
            shutil.rmtree(temporary_directory)
        assert read_files() == initial_files
        return process.returncode, stderr

    return run_process


def is_process_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("setup_script", "signal_number"),
    [(BLOCK_DURING_CLEANING_SCRIPT, signal.SIGINT), (BLOCK_DURING_WRITE_SCRIPT, signal.SIGTERM)],
    ids=["working", "writing"],
)
def test_signal_exits_with_message(run_analyze, setup_script, signal_number):
    assert run_analyze(setup_script, signal_number) == (
        128 + signal_number,
        "Stopped before the end. No file is left half written.\n",
    )


@pytest.mark.parametrize(
    "setup_script", [BLOCK_DURING_CLEANING_SCRIPT, BLOCK_DURING_WRITE_SCRIPT], ids=["working", "writing"]
)
def test_sigkill_leaves_no_readable_file_or_worker(run_analyze, setup_script):
    assert run_analyze(setup_script, signal.SIGKILL) == (-signal.SIGKILL, "")


@pytest.mark.parametrize(
    ("setup_script", "expected_text"),
    [(FORCE_DISK_STORE_SCRIPT, "set TMPDIR"), ("", "Cannot write results.csv")],
    ids=["scratch", "output"],
)
def test_full_disk_error_is_one_line(run_analyze, setup_script, expected_text):
    exit_code, stderr = run_analyze(f"{setup_script}\n{LIMIT_FILE_SIZE_SCRIPT}", output_name="results.csv")
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert expected_text in stderr


@pytest.mark.parametrize(
    ("error", "expected_text"),
    [(MemoryError(), "out of memory"), (OSError(errno.ENOSPC, "No space left"), "r.csv: No space left")],
)
def test_failed_write_leaves_no_file(cli, monkeypatch, tmp_path, error, expected_text):
    def write_partially(_, path):
        path.write_text("half")
        raise error

    monkeypatch.setitem(tables.TABLE_WRITERS, ".csv", write_partially)
    initial_files = set(tmp_path.iterdir())
    result = cli("analyze", "region.csv", "--out", "r.csv")
    assert (result.exit_code, set(tmp_path.iterdir())) == (1, initial_files)
    assert expected_text in result.stderr
