"""Compares mined rules with other models on real inspections. Needs the `benchmark` extra.

python -m benchmarks.mining DATA [--part accuracy|peers|rulefit-time] [--tasks idb ...] [--imodels PYTHON]
"""

import argparse
import json
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn.preprocessing import TargetEncoder

import midas_es
from midas_es.common.arrays import Array
from midas_es.miners.backtest.metrics import compute_ranking_metrics
from midas_es.miners.rules.activations import compute_scores
from midas_es.miners.rules.folds import assign_folds
from midas_es.miners.rules.task import MINING_METHODS, MiningTask
from midas_es.miners.rules.training import mine_rules
from midas_es.miners.rules.training_set import TrainingSet
from midas_es.pipeline.options import RunOptions
from midas_es.pipeline.training import load_training_data

TASKS = {  # directory, inspections, as of
    "idb": ("idb", "inspections.csv", None),
    "steg-2013": ("steg", "inspections-2013.csv", "2013-01-01"),
    "steg": ("steg", "inspections.csv", "2020-01-01"),
}
BASELINE_MODELS = ["FIGS", "RuleFit"]
MODELS = [*MINING_METHODS, "EBM", *BASELINE_MODELS]
IDB_BILL_COUNT = 12
SCORECARD_RULE_LIMITS = [5, 10, 20, 30]
EBM_FEATURE_COUNT, EBM_INTERACTION_COUNT = 100, 20
# RuleFit and FIGS are very slow on all features, so they get those with the highest LightGBM gain.
BASELINE_FEATURE_COUNT = 60


def get_task_inputs(data_directory: Path, task: str) -> tuple[Path, RunOptions]:
    directory, inspections, as_of = TASKS[task]
    options = RunOptions(
        customers=data_directory / directory / "customers.csv.gz",
        inspections=data_directory / directory / inspections,
        as_of=as_of,
    )
    return data_directory / directory / "bills.csv.gz", options


def load_training_set(bills: Path, options: RunOptions) -> tuple[TrainingSet, MiningTask]:
    data = load_training_data(bills, options, include_features=True)
    return data.training_set, data.create_mining_task("scorecard", None, [])


def mine_and_score(training_set: TrainingSet, holdout: TrainingSet, task: MiningTask) -> tuple[Array, int]:
    """Return the scores of `holdout` by the rules mined from `training_set`, and the number of rules."""
    result = mine_rules(training_set, task)
    return compute_scores(result, holdout, task.rule_set.knowledge_base), result.rule_count


def split_train_test(training_set: TrainingSet) -> tuple[Array, Array]:
    """Hold out the latest 40% of the inspections or, if all have one date, a third of the customers."""
    day = training_set.visits["day"]
    is_holdout = (
        day > day.quantile(0.6) if day.nunique() > 1 else assign_folds(training_set.visits, 3, seed=3) == 0
    )
    return np.flatnonzero(~is_holdout), np.flatnonzero(is_holdout)


def encode_features(facts: pd.DataFrame, labels: Array, training_rows: Array) -> Array:
    """Encode `facts` for imodels: target encoding for strings, and the median for missing numbers."""
    categorical_features = facts.select_dtypes(exclude="float").astype("str")
    table = facts.select_dtypes("float")
    table = table.fillna(table.iloc[training_rows].median()).fillna(0).to_numpy()
    if categorical_features.empty:
        return np.asarray(table)
    encoder = TargetEncoder().fit(categorical_features.iloc[training_rows], labels[training_rows])
    return np.hstack([table, encoder.transform(categorical_features)])


def start_imodels_fit(
    python_executable: str, name: str, features: Array, labels: Array, test_features: Array
) -> subprocess.Popen:
    """Start an imodels process, and return it once it has its data and has begun to fit."""
    script = Path(__file__).with_name("imodels_fit.py")
    process = subprocess.Popen(
        [python_executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    with process.stdin:
        process.stdin.write(
            json.dumps([name, features.tolist(), labels.astype(int).tolist(), test_features.tolist()])
        )
    process.stdout.readline()
    return process


def print_metrics(task: str, name: str, holdout: TrainingSet, score: Array, details: str = "") -> None:
    metrics = compute_ranking_metrics(holdout.visits.assign(score=score))
    auc, top = metrics.auc, metrics.tops[0].hit_rate.value
    print(
        f"{task:<10} {name:<26} AUC {auc.value:.3f} ({auc.low:.3f} to {auc.high:.3f})  "
        f"AP {metrics.average_precision.value:.3f}  top 1% {top:.0%}  {details}",
        flush=True,
    )


def compare_model_accuracy(
    data_directory: Path, task: str, models: list[str], python_executable: str | None
) -> None:
    training_set, mining_task = load_training_set(*get_task_inputs(data_directory, task))
    training_rows, test_rows = split_train_test(training_set)
    if task == "idb":  # in this export, every customer with a shorter history is a loss
        test_rows = test_rows[training_set.features["bill_count"].to_numpy()[test_rows] >= IDB_BILL_COUNT]
    holdout, labels = training_set.take_rows(test_rows), training_set.labels
    details = f"{len(test_rows):,} held out, {holdout.labels.mean():.1%} with a loss"
    print_metrics(task, "written rules", holdout, holdout.visits["score"].to_numpy(), details)
    for method in (name for name in MINING_METHODS if name in models):
        for limit in SCORECARD_RULE_LIMITS if method == "scorecard" else [None]:
            method_task = replace(mining_task, method=method, max_rule_count=limit)
            scores, rule_count = mine_and_score(training_set.take_rows(training_rows), holdout, method_task)
            print_metrics(
                task, f"{method}, at most {method_task.rule_limit}", holdout, scores, f"{rule_count} rules"
            )

    # The peers also get the features that mining leaves out for drift.
    facts = training_set.features.join(training_set.rule_activations.astype(float).add_prefix("fired_"))
    table = facts.astype(dict.fromkeys(facts.select_dtypes(exclude="float"), "category"))
    classifier = LGBMClassifier(
        n_estimators=600,
        learning_rate=0.02,
        num_leaves=int(np.clip(labels[training_rows].sum() // 100, 8, 31)),
        min_child_samples=50,
        colsample_bytree=0.2,
        subsample=0.8,
        subsample_freq=1,
        reg_lambda=10,
        importance_type="gain",
        n_jobs=1,
        verbose=-1,
    ).fit(table.iloc[training_rows], labels[training_rows])
    print_metrics(
        task,
        "LightGBM",
        holdout,
        classifier.predict(table.iloc[test_rows], raw_score=True),
        f"{table.shape[1]} facts",
    )
    ranked_indices = np.argsort(-classifier.feature_importances_)
    if "EBM" in models:
        ebm_table = table.iloc[:, ranked_indices[:EBM_FEATURE_COUNT]]
        ebm = ExplainableBoostingClassifier(interactions=EBM_INTERACTION_COUNT, outer_bags=2, n_jobs=1)
        ebm.fit(ebm_table.iloc[training_rows], labels[training_rows])
        scores = ebm.decision_function(ebm_table.iloc[test_rows])
        print_metrics(task, "EBM", holdout, scores, f"{len(ebm.term_names_)} terms")
    top_feature_indices = ranked_indices[:BASELINE_FEATURE_COUNT]
    encoded_features = encode_features(facts.iloc[:, top_feature_indices], labels, training_rows)
    for name in (name for name in BASELINE_MODELS if python_executable and name in models):
        with start_imodels_fit(
            python_executable,
            name,
            encoded_features[training_rows],
            labels[training_rows],
            encoded_features[test_rows],
        ) as process:
            print_metrics(task, name, holdout, np.array(json.load(process.stdout)))


def compare_peer_definitions(data_directory: Path, task: str) -> None:
    """Compare default and mined peer groups. Peer mining reads no labels, so it uses every customer."""
    bills, options = get_task_inputs(data_directory, task)
    with tempfile.TemporaryDirectory() as directory:
        peer_result = midas_es.mine(bills, path := Path(directory, "peers.rules"), method="peers", **options)
        print(peer_result.text)
        for name, rules in ("usual peers", None), ("mined peers", path):
            training_set, mining_task = load_training_set(bills, options | {"rules": rules})
            training_rows, test_rows = split_train_test(training_set)
            holdout = training_set.take_rows(test_rows)
            scores, _ = mine_and_score(training_set.take_rows(training_rows), holdout, mining_task)
            print_metrics(
                task,
                f"{name}, low rank",
                holdout,
                -holdout.features["average_peer_rank_last_year"].fillna(0.5).to_numpy(),
            )
            print_metrics(task, f"{name}, written", holdout, holdout.visits["score"].to_numpy())
            print_metrics(task, f"{name}, scorecard", holdout, scores)


def time_rulefit(data_directory: Path, timeout: float, python_executable: str) -> None:
    """Time the RuleFit fit alone, on all the features and inspections that `mine` uses."""
    training_set, _ = load_training_set(*get_task_inputs(data_directory, "steg"))
    encoded_features = encode_features(
        training_set.features, training_set.labels, np.arange(len(training_set.labels))
    )
    process = start_imodels_fit(
        python_executable, "RuleFit", encoded_features, training_set.labels, encoded_features[:1]
    )
    start = time.perf_counter()
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout)
    outcome = {None: "stopped after", 0: "done in"}.get(process.returncode, "failed after")
    print(
        f"RuleFit on steg, {encoded_features.shape[1]} facts: {outcome} {time.perf_counter() - start:.0f} s"
    )
    process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds idb/ and steg/")
    parser.add_argument("--part", choices=["accuracy", "peers", "rulefit-time"], default="accuracy")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, help="beside LightGBM")
    parser.add_argument("--limit", type=float, default=300, help="seconds before RuleFit is stopped")
    parser.add_argument("--imodels", help="a Python that has imodels, for FIGS and RuleFit")
    options = parser.parse_args()
    if options.part == "rulefit-time":
        time_rulefit(options.data, options.limit, options.imodels or parser.error("give --imodels too"))
    for task in options.tasks:
        if options.part == "accuracy":
            compare_model_accuracy(options.data, task, options.models, options.imodels)
        elif options.part == "peers":
            compare_peer_definitions(options.data, task)


if __name__ == "__main__":
    main()
