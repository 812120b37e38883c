"""Simulates a year of hourly curves as Parquet, and times `analyze` against a bare pyarrow read of the file.

python -m benchmarks.large_curves [--customers 10000] [--scratch DIRECTORY]

Both times are those of a whole process. The memory is measured as in whole_utility.py.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet

from benchmarks.whole_utility import MIDAS_COMMAND, measure_command

READ_PROGRAM = "import sys, pyarrow.parquet; pyarrow.parquet.read_table(sys.argv[1])"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=10_000)
    parser.add_argument("--scratch", type=Path, help="keeps the simulated curves for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        curves = (options.scratch or Path(temporary_directory)) / f"curves-{options.customers}.parquet"
        results = Path(temporary_directory) / "results.parquet"
        if not curves.exists():
            size_options = [f"--customers={options.customers}", "--months=12"]
            subprocess.run(
                [*MIDAS_COMMAND, "simulate", "--curves", *size_options, f"--out={curves}"], check=True
            )
        read_seconds, _, _ = measure_command([sys.executable, "-c", READ_PROGRAM, str(curves)])
        seconds, cpu_seconds, peak_bytes = measure_command(
            [*MIDAS_COMMAND, "analyze", str(curves), f"--out={results}"]
        )
        row_count, result_count = (pyarrow.parquet.read_metadata(path).num_rows for path in (curves, results))
    if result_count != options.customers:
        sys.exit(f"The results have {result_count:,} rows for {options.customers:,} customers.")
    print(
        f"{result_count:,} customers, {row_count:,} intervals: {seconds:.1f} s "
        f"({cpu_seconds:.1f} s of processor time), {peak_bytes / 2**30:.2f} GiB, "
        f"{seconds / read_seconds:.1f} times the bare read of {read_seconds:.1f} s"
    )


if __name__ == "__main__":
    main()
