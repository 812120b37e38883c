"""Analyses dirty histories. Each run must give a result or an InputError; anything else gives exit status 1.

python -m benchmarks.robustness [DATA_DIR] [--customers N] [--runs N] [--seed N] [--output-directory DIR]

Each run generates its share of the customers, with another set of columns. With DATA_DIR, STEG's bills
are also analysed, with `meter_id` and the dates permuted within each customer.
"""

import argparse
import shutil
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import midas_es
from tests.support.dirty_histories import choose_columns, generate_bills

PERMUTED_COLUMNS = (["meter_id"], ["period_start", "period_end"])  # each list gets its own permutation


def read_permuted_bills(directory, seed):
    bills = pd.read_csv(directory / "bills.csv.gz", dtype="category", keep_default_na=False)
    rng, customer_codes = np.random.default_rng(seed), bills["customer_id"].cat.codes.to_numpy()
    for names in PERMUTED_COLUMNS:
        source_rows = np.empty(len(bills), np.intp)
        source_rows[np.argsort(customer_codes, kind="stable")] = np.lexsort(
            (rng.random(len(bills)), customer_codes)
        )
        for name in bills.columns.intersection(names):
            bills[name] = bills[name].array.take(source_rows)
    return bills


def write_permuted_copy(directory, output_directory, seed):
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in directory.iterdir():
        shutil.copyfile(path, output_directory / path.name)  # raises if the directories are the same
    compression = {"method": "gzip", "compresslevel": 1}
    bills = read_permuted_bills(directory, seed)
    bills.to_csv(output_directory / "bills.csv.gz", index=False, compression=compression)


def run_analysis(label, bills, **options):
    """Analyse `bills` and print the outcome. Return False if the analysis crashed."""
    print(f"{label}: {len(bills):,} rows: ", end="", flush=True)
    try:
        results = midas_es.analyze(bills, **options).results
        print(f"{len(results):,} customers, {results['verdict'].eq('suspect').sum():,} suspects")
    except midas_es.InputError as error:
        print(f"InputError: {error}")
    except Exception:
        print(f"crash with the columns {', '.join(bills.columns)}\n{traceback.format_exc()}")
        return False
    return True


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", nargs="?", type=Path, metavar="DATA_DIR")
    parser.add_argument("--customers", type=int, default=50_000, help="generated customers, over all runs")
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output-directory", type=Path, help="receives permuted copies of steg and idb")
    arguments = parser.parse_args()
    if arguments.output_directory and not arguments.data_directory:
        parser.error("--output-directory requires DATA_DIR")
    return arguments


def main():
    arguments, outcomes = parse_arguments(), []
    warnings.simplefilter("error", RuntimeWarning)
    for index in range(min(arguments.runs, arguments.customers)):
        seed = arguments.seed + index
        bills = generate_bills(len(range(index, arguments.customers, arguments.runs)), seed)
        outcomes.append(run_analysis(f"seed {seed}", bills[choose_columns(seed)] if index else bills))
    if directory := arguments.data_directory:
        bills = read_permuted_bills(directory / "steg", arguments.seed)
        outcomes.append(run_analysis("permuted steg", bills, customers=directory / "steg/customers.csv.gz"))
        for name in ("steg", "idb") if arguments.output_directory else ():
            write_permuted_copy(directory / name, arguments.output_directory / name, arguments.seed)
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
