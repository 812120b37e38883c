"""Times every command and the Python API as whole processes, and comparable tools, and prints the ratios.

python -m benchmarks.speed DATA [--energizados PROGRAM] [--clips PYTHON] [--runs 3] [--only WORD]
"""

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import MIDAS_EXECUTABLE, Timing, time_command

STEG_CUSTOMERS_OPTION = "--customers {data}/steg/customers.csv.gz"
LABELLED_STEG_ARGUMENTS = (
    f"steg.csv {STEG_CUSTOMERS_OPTION} --inspections {{data}}/steg/inspections.csv --as-of 2020-01-01"
)
ANEEL_ARGUMENTS = "{data}/aneel/sets-2020.csv.gz --target DEC --id ConjuntoID"
ANEEL_ATTRIBUTES = "NumCon,area_km2_est,rural_share,temp_mean,rain_annual,consumers_per_km2_est"
BENCHMARK_CASES = {
    "--help": "--help",
    "init": "init fresh{run}",
    "check": "check",
    "fmt": "fmt start/kb",
    "analyze, example": "analyze example.csv",
    "API, example": "python import midas_es; midas_es.analyze('example.csv')",
    "explain, example": "explain example.csv C00001",
    "campaign, example": "campaign example.csv --visits 10 --out out.csv",
    "mine, example": "mine example.csv --out out.rules --force",
    "pandas.read_csv, STEG": "python import pandas; pandas.read_csv('steg.csv')",
    "analyze, STEG": f"analyze steg.csv {STEG_CUSTOMERS_OPTION} --out out.csv",
    "API, STEG": "python import midas_es; midas_es.analyze('steg.csv')",
    "analyze, STEG as a Spanish spreadsheet saves it": (
        f"analyze spanish.csv {STEG_CUSTOMERS_OPTION} --out out.csv"
    ),
    "analyze, STEG as Parquet": f"analyze steg.parquet {STEG_CUSTOMERS_OPTION} --out out.csv",
    "analyze, STEG to HTML": f"analyze steg.csv {STEG_CUSTOMERS_OPTION} --out out.html",
    "analyze, STEG to xlsx": f"analyze steg.csv {STEG_CUSTOMERS_OPTION} --out out.xlsx",
    "explain, STEG": f"explain steg.csv {{customer}} {STEG_CUSTOMERS_OPTION}",
    "facts, STEG": f"facts steg.csv {STEG_CUSTOMERS_OPTION} --out out.parquet",
    "campaign, STEG": f"campaign steg.csv {STEG_CUSTOMERS_OPTION} --visits 1000 --crews 10 --out out.csv",
    "evaluate, STEG": f"evaluate {LABELLED_STEG_ARGUMENTS}",
    "mine, STEG": f"mine {LABELLED_STEG_ARGUMENTS} --out mined.rules --force",
    "analyze, STEG with the mined rules": (
        f"analyze steg.csv {STEG_CUSTOMERS_OPTION} --rules mined.rules --out out.csv"
    ),
    "analyze, 81,385 × 12 months, wide": "analyze wide.parquet --out out.csv",
    "energizados run infer, the same": "energizados run infer",
    "analyze, 8,000 × 24 months": "analyze small.csv --out out.csv",
    "analyze, the same as xlsx": "analyze small.xlsx --out out.csv",
    "analyze, the same with 100,000 notes": "analyze small.csv --inspections notes.csv --out out.csv",
    "analyze, the same with 100 more rules": "analyze small.csv --rules 100.rules --out out.csv",
    "analyze, the same with 1,000 more rules": "analyze small.csv --rules 1000.rules --out out.csv",
    "analyze, 80,000 × 24 months": "analyze customers.csv --out out.csv",
    "analyze, 8,000 × 12 months": "analyze short.csv --out out.csv",
    "analyze, 8,000 × 120 months": "analyze long.csv --out out.csv",
    "analyze, 300 × 8,760 hours": "analyze hourly.csv --out out.csv",
    "notes, 100,000 distinct": "notes notes.csv --out out.csv",
    "simulate, 1,000,000 × 24 months": "simulate --customers 1000000 --months 24 --out out.parquet",
    "attributes, ANEEL": f"attributes {ANEEL_ARGUMENTS} --out out.json",
    "limits, ANEEL": f"limits {ANEEL_ARGUMENTS} --attributes {ANEEL_ATTRIBUTES} --out out.csv",
}
RATIO_PAIRS = [
    ("analyze, STEG", "pandas.read_csv, STEG"),
    ("analyze, STEG with the mined rules", "analyze, STEG"),
    ("analyze, STEG as a Spanish spreadsheet saves it", "analyze, STEG"),
    ("explain, STEG", "analyze, STEG"),
    ("energizados run infer, the same", "analyze, 81,385 × 12 months, wide"),
    ("analyze, 80,000 × 24 months", "analyze, 8,000 × 24 months"),
    ("analyze, 8,000 × 120 months", "analyze, 8,000 × 12 months"),
    ("analyze, the same with 1,000 more rules", "analyze, the same with 100 more rules"),
]
MAX_REPEATED_CASE_SECONDS = 15  # a slower case is run only once


def prepare_inputs(directory: Path, data: Path, energizados: Path | None) -> None:
    """Write missing inputs in subprocesses, because a child's peak memory starts from its parent's."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    if not (directory / "example.csv").exists():
        time_command(sys.executable, "-m", "benchmarks.inputs", data, working_directory=directory)
    if energizados and not (directory / "peer").exists():
        time_command(
            sys.executable, "-m", "benchmarks.energizados_project", energizados, working_directory=directory
        )


def run_case(case: str, directory: Path, energizados: Path | None, **placeholders: object) -> Timing:
    program, _, arguments = case.partition(" ")
    if program == "python":
        return time_command(sys.executable, "-c", arguments, working_directory=directory)
    if program == "energizados":
        return time_command(energizados, *arguments.split(), working_directory=directory / "peer")
    return time_command(
        MIDAS_EXECUTABLE,
        *(word.format(**placeholders) for word in shlex.split(case)),
        working_directory=directory,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("--energizados", type=lambda name: Path(name).absolute(), help="its program")
    parser.add_argument("--clips", help="a Python that has clipspy, to time inference alone")
    parser.add_argument("--runs", type=int, default=3, help="the best counts")
    parser.add_argument("--only", action="append", help="a word of the cases to run; repeatable")
    parser.add_argument("--scratch", type=Path, help="keeps the inputs for the next time")
    options = parser.parse_args()
    case_names = [name for name in BENCHMARK_CASES if any(word in name for word in options.only or [""])]
    case_names = [name for name in case_names if options.energizados or "energizados" not in name]
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.scratch or Path(temporary_directory)
        prepare_inputs(directory, options.data, options.energizados)
        with (directory / "steg.csv").open() as bills:
            customer = [next(bills), next(bills)][1].split(",")[0]
        best_timings: dict[str, Timing] = {}
        for run in range(options.runs):  # in rounds, so that a slow minute does not fall on one case
            for name in (
                name
                for name in case_names
                if not run or best_timings[name].seconds < MAX_REPEATED_CASE_SECONDS
            ):
                timing = run_case(
                    BENCHMARK_CASES[name],
                    directory,
                    options.energizados,
                    data=options.data,
                    customer=customer,
                    run=run,
                )
                best_timings[name] = min(timing, best_timings.get(name, timing))
                print(f"round {run + 1}: {name}: {timing.seconds:.2f} s", file=sys.stderr)
    print("| Work | Seconds | Peak MiB |\n|---|---|---|")
    for name, timing in best_timings.items():
        print(f"| {name} | {timing.seconds:.2f} | {timing.peak_memory_mib:,.0f} |")
    for case, baseline in (pair for pair in RATIO_PAIRS if best_timings.keys() >= set(pair)):
        print(f"{best_timings[case].seconds / best_timings[baseline].seconds:5.2f} = {case} / {baseline}")
    if options.clips:
        sys.stdout.flush()  # exec drops what is still buffered
        os.execv(sys.executable, [sys.executable, "-m", "benchmarks.inference", options.clips])


if __name__ == "__main__":
    main()
