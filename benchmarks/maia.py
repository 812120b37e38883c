"""Compares MAIA with stepwise selection and an untuned forest on ANEEL's consumer sets, over several splits.

python benchmarks/maia.py DATA [--splits 5] [--search long] [--groups SigAgente]
"""

import argparse
from pathlib import Path

import pandas as pd

from midas_es.ingestion.generic_tables import read_table
from midas_es.miners.attributes.clustering import cluster_rows
from midas_es.miners.attributes.config import SEARCH_PRESETS
from midas_es.miners.attributes.forest import ForestConfig
from midas_es.miners.attributes.maia import SubsetEvaluation, select_attributes
from midas_es.miners.attributes.preprocessing import TrainTestSplit, prepare_train_test_split
from midas_es.miners.attributes.selection import drop_correlated_attributes, rank_attributes

IDENTIFIER_COLUMN_COUNT = 7  # the first columns of the table
ATTRIBUTE_COUNTS = (4, 5, 6)


def evaluate_untuned_forest(split: TrainTestSplit, seed: int) -> SubsetEvaluation:
    """Evaluate the six most important uncorrelated attributes of a forest with scikit-learn's defaults."""
    forest = ForestConfig(min_samples_leaf=1, max_features=1.0, random_state=seed)
    ranking = rank_attributes(split.training, forest)
    top_attributes = drop_correlated_attributes(split.training, ranking)[0][:6]
    training = split.training.select_columns(top_attributes)
    clustering = cluster_rows(training.attributes.to_numpy(), seed)
    return SubsetEvaluation(
        top_attributes,
        *forest.compute_validation_and_test_r2(training, split.test.select_columns(top_attributes)),
        clustering.cluster_count,
        clustering.silhouette,
    )


def evaluate_split(split: TrainTestSplit, search: str, seed: int) -> pd.DataFrame:
    selection = select_attributes(split, SEARCH_PRESETS[search], seed=seed)
    evaluations = {
        "MAIA, its choice": selection.chosen,
        "untuned forest, 6": evaluate_untuned_forest(split, seed),
    }
    for method, sweep in (("MAIA", selection.sweep), ("stepwise", selection.stepwise)):
        evaluations |= {
            f"{method}, {evaluation.attribute_count}": evaluation
            for evaluation in sweep
            if evaluation.attribute_count in ATTRIBUTE_COUNTS
        }
    rows = [
        (
            split.target_name,
            method,
            seed,
            evaluation.attribute_count,
            evaluation.test_r2,
            evaluation.silhouette,
        )
        for method, evaluation in evaluations.items()
    ]
    return pd.DataFrame(rows, columns=["target", "method", "seed", "count", "test_r2", "silhouette"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds aneel/sets-2020.csv.gz")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--search", choices=SEARCH_PRESETS, default="quick")
    parser.add_argument("--groups", help="hold out whole groups of this column")
    options = parser.parse_args()

    table = read_table(options.data / "aneel" / "sets-2020.csv.gz")
    table = table.drop(
        columns=[name for name in table.columns[:IDENTIFIER_COLUMN_COUNT] if name != options.groups]
    )
    split_results = []
    for seed in range(options.splits):
        for target in ("DEC", "FEC"):
            split_results.append(
                evaluate_split(
                    prepare_train_test_split(table, target, group_column=options.groups, seed=seed),
                    options.search,
                    seed,
                )
            )
            print(split_results[-1].round(3).to_string(index=False), end="\n\n", flush=True)
    results = pd.concat(split_results)
    summary = results.groupby(["target", "method"])[["count", "test_r2", "silhouette"]].agg(["mean", "std"])
    print(summary.round(3).to_string(), end="\n\n")
    r2 = results.pivot(index=["target", "seed"], columns="method", values="test_r2")
    r2_differences = r2[["stepwise, 6", "untuned forest, 6"]].rsub(r2["MAIA, 6"], axis=0).groupby("target")
    print("MAIA's lead in test R² at six attributes, split by split")
    print(r2_differences.agg(["mean", "std", "min"]).round(3).to_string())


if __name__ == "__main__":
    main()
