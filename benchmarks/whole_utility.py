"""Simulates a whole utility as Parquet, and times `analyze` of it to a Parquet results file.

python benchmarks/whole_utility.py [--customers 12000000] [--scratch DIRECTORY]

The time is the whole process's. The memory is the highest sum over it and its workers, sampled ten times a
second, and never less than the kernel's high-water mark for the main process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet

MONTH_COUNT = 24
MIDAS_COMMAND = [sys.executable, "-m", "midas_es"]


def measure_resident_memory(process: psutil.Process) -> int:
    total = 0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):  # a worker may just have ended
            total += member.memory_info().rss
    return total


def measure_command(command: list[str]) -> tuple[float, float, int]:
    """Run `command`, and return its wall-clock seconds, CPU seconds and peak resident bytes."""
    start, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
        peak_bytes = max(peak_bytes, measure_resident_memory(process))
        time.sleep(0.1)
    _, status, usage = wait_result
    if status:
        sys.exit(f"analyze ended with status {os.waitstatus_to_exitcode(status)}")
    main_peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, max(peak_bytes, main_peak_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=12_000_000)
    parser.add_argument("--scratch", type=Path, help="keeps the simulated bills for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        bills = (options.scratch or Path(temporary_directory)) / f"bills-{options.customers}.parquet"
        results = Path(temporary_directory) / "results.parquet"
        if not bills.exists():
            size_options = [f"--customers={options.customers}", f"--months={MONTH_COUNT}"]
            subprocess.run([*MIDAS_COMMAND, "simulate", *size_options, f"--out={bills}"], check=True)
        seconds, cpu_seconds, peak_bytes = measure_command(
            [*MIDAS_COMMAND, "analyze", str(bills), f"--out={results}"]
        )
        bill_count, result_count = (pyarrow.parquet.read_metadata(path).num_rows for path in (bills, results))
    if result_count != options.customers:
        sys.exit(f"The results have {result_count:,} rows for {options.customers:,} customers.")
    print(
        f"{result_count:,} customers, {bill_count:,} bills, {os.cpu_count()} cores: "
        f"{seconds:.0f} s ({cpu_seconds:.0f} s of processor time), {peak_bytes / 2**30:.2f} GiB"
    )


if __name__ == "__main__":
    main()
