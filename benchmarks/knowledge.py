"""Measures how the handwritten rules alone rank real customers.

python -m benchmarks.knowledge DATA_DIR

The inspections are never passed to `analyze`, so no label can leak into a score.
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import midas_es

TASKS = {  # directory, inspections file, and as-of date unless each customer has its own
    "idb": ("idb", "inspections.csv", None),
    "steg-2013": ("steg", "inspections-2013.csv", "2013-01-01"),
    "steg": ("steg", "inspections.csv", "2020-01-01"),
    "steg, no --as-of": ("steg", "inspections.csv", None),
}


def measure_written_rules(directory, inspections, as_of):
    options = {
        "bills": directory / "bills.csv.gz",
        "customers": directory / "customers.csv.gz",
        "as_of": as_of,
    }
    results = midas_es.analyze(**options).results.merge(midas_es.facts(**options), on="customer_id")
    visits = pd.read_csv(directory / inspections, dtype=str)
    inspected = results.merge(visits, on="customer_id", validate="one_to_one")
    labels = inspected["result"] != "clean"
    relative_std = inspected["kwh_std"] / inspected["mean_daily_kwh"]
    shares = 100 * inspected["verdict"].value_counts(normalize=True)
    return {
        "inspected customers": len(inspected),
        "AUC of score": roc_auc_score(labels, inspected["score"]),
        "AUC of lowest over highest bill": roc_auc_score(labels, -inspected["lowest_share"].fillna(1)),
        "AUC of spread over mean": roc_auc_score(labels, relative_std.where(relative_std < float("inf"), 0)),
        **{f"% {verdict}": shares[verdict] for verdict in ("suspect", "clear", "undecided")},
        "% losses among all": 100 * labels.mean(),
        "% losses among suspects": 100 * labels[inspected["verdict"] == "suspect"].mean(),
    }


if __name__ == "__main__":
    data_directory = Path(sys.argv[1])
    metrics = {
        task: measure_written_rules(data_directory / directory, *arguments)
        for task, (directory, *arguments) in TASKS.items()
    }
    print(pd.DataFrame(metrics).to_string(float_format="{:,.3f}".format))
