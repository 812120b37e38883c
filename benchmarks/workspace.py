"""Measures the size of a three-year history, and what it adds to the time of `analyze`.

python -m benchmarks.workspace DATA [--runs 5] [--visits 1000] [--size-only]

DATA has steg/bills.csv.gz and steg/customers.csv.gz. The region is scored once, and that run is stored under
36 earlier months, each with a campaign and its made-up results. The limits are 200 MB and 10%.
"""

import argparse
import contextlib
import datetime
import gzip
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import midas_es
from benchmarks.timing import MIDAS_EXECUTABLE, time_command
from midas_es.api.run_history import store_scored_region
from midas_es.results.comparison import select_scoring_rules
from midas_es.workspace.config import HISTORY_FILENAME
from midas_es.workspace.database import write_history
from midas_es.workspace.runs import store_run
from midas_es.workspace.visits import read_revision, store_campaign

MONTH_COUNT = 36
RESULT_SHARES = {"fraud": 0.15, "fault": 0.05, "clean": 0.65, "no_access": 0.15}
NOTES = {
    "fraud": "precinto roto",
    "fault": "contador parado",
    "clean": "sin anomalía",
    "no_access": "ausente",
}
INPUT_ARGUMENTS = ("bills.csv", "--customers", "customers.csv")
COMMAND_ARGUMENTS = {
    "bills alone": INPUT_ARGUMENTS,
    "bills and the exported visits": (*INPUT_ARGUMENTS, "--inspections", "exported.csv"),
    "workspace": (),
}


def build_history(visit_count: int) -> None:
    """Store `MONTH_COUNT` runs in the current directory, each with `visit_count` recorded visits."""
    analysis, rng = midas_es.analyze("bills.csv", customers="customers.csv"), np.random.default_rng(0)
    knowledge_base = analysis.prepared_run.metadata.knowledge_base
    with write_history(Path(HISTORY_FILENAME)) as connection:
        run = store_scored_region(connection, analysis.scored_region, read_revision(connection))
    months = pd.date_range(end=run.as_of_date - datetime.timedelta(1), periods=MONTH_COUNT, freq="MS")
    for index, month in enumerate(months):
        visits = analysis.results.iloc[index * visit_count : (index + 1) * visit_count].assign(
            date=month, crew=1, stop=range(visit_count), chosen_as="suspect"
        )
        visits["rules"] = select_scoring_rules(visits["rules"], knowledge_base)
        with write_history(Path(HISTORY_FILENAME)) as connection:
            last_result_id = read_revision(connection).last_result_id
            store_run(connection, replace(run, as_of_date=month.date(), last_result_id=last_result_id))
            store_campaign(connection, month.date(), run.rules_checksum, visits)
        visits["result"] = rng.choice(list(RESULT_SHARES), visit_count, p=list(RESULT_SHARES.values()))
        visits["note"] = visits["result"].map(NOTES)
        visits[["customer_id", "crew", "stop", "date", "result", "note"]].to_csv("list.csv", index=False)
        midas_es.record("list.csv")
    print(
        f"{MONTH_COUNT + 1} runs of {run.customer_count:,} customers and {len(run.suspects):,} suspects, and "
        f"{MONTH_COUNT * visit_count:,} visits: {Path(HISTORY_FILENAME).stat().st_size / 1e6:.1f} MB"
    )


def print_timings(run_count: int) -> None:
    """Time each of `COMMAND_ARGUMENTS` `run_count` times, in turns, and print the fastest times."""
    midas_es.export("exported.csv")
    seconds = dict.fromkeys(COMMAND_ARGUMENTS, np.inf)
    for _ in range(run_count):
        for name, arguments in COMMAND_ARGUMENTS.items():
            timing = time_command(MIDAS_EXECUTABLE, "analyze", *arguments, "--out", "out.csv")
            seconds[name] = min(seconds[name], timing.seconds)
    print(f"analyze, workspace: {(workspace_seconds := seconds.pop('workspace')):.2f} s")
    for name, baseline_seconds in seconds.items():
        overhead = workspace_seconds / baseline_seconds - 1
        print(f"analyze, {name}: {baseline_seconds:.2f} s; the history adds {overhead:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--visits", type=int, default=1000, help="in each month")
    parser.add_argument("--size-only", action="store_true")
    arguments = parser.parse_args()
    data_directory = arguments.data.resolve()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for name in ("bills.csv", "customers.csv"):
            with gzip.open(data_directory / "steg" / f"{name}.gz") as source, Path(name).open("wb") as target:
                shutil.copyfileobj(source, target)
        Path("midas.toml").write_text('[inputs]\nbills = "bills.csv"\ncustomers = "customers.csv"\n')
        build_history(arguments.visits)
        if not arguments.size_only:
            print_timings(arguments.runs)


if __name__ == "__main__":
    main()
