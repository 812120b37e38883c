"""The JSON documents of `evaluate` and `attributes`. Their keys are an interface, so each is written out."""

import json
from typing import Any

import pandas as pd

from midas_es.common.messages import render_messages
from midas_es.miners.attributes.maia import AttributeSelectionResult, SubsetEvaluation, TargetSelection
from midas_es.miners.backtest.metrics import IntervalEstimate, RankingMetrics
from midas_es.results.backtest import BacktestResult

_DECIMAL_COUNT = 6  # sums made in threads differ in their last digits from run to run

JsonObject = dict[str, Any]


def _encode_rows(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", date_format="iso"))


def _encode_interval(estimate: IntervalEstimate) -> JsonObject:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}


def _encode_metrics(metrics: RankingMetrics) -> JsonObject:
    return {
        "inspections": metrics.inspections,
        "losses": metrics.losses,
        "auc": _encode_interval(metrics.auc),
        "average_precision": _encode_interval(metrics.average_precision),
        "tops": [
            {
                "visits": top.visits,
                "hit_rate": _encode_interval(top.hit_rate),
                "lift": _encode_interval(top.lift),
            }
            for top in metrics.tops
        ],
        "tp": metrics.tp,
        "fp": metrics.fp,
        "tn": metrics.tn,
        "fn": metrics.fn,
        "gains": metrics.gains,
        "calibration": [
            {"visits": band.visits, "predicted": band.predicted, "found": band.found}
            for band in metrics.calibration
        ],
    }


def serialize_backtest(backtest: BacktestResult) -> str:
    """Serialize `backtest` as the JSON document of `evaluate --out`."""
    document = {
        "held_out": backtest.is_held_out,
        "trust": str(backtest.holdout_description),
        "notices": render_messages(backtest.metadata.notices),
        **_encode_metrics(backtest.metrics),
        "rules": _encode_rows(backtest.rules),
        "thresholds": _encode_rows(backtest.thresholds),
        "groups": {column: _encode_rows(table) for column, table in backtest.groups.items()},
    }
    if comparison := backtest.baseline_comparison:
        document["against"] = {
            "trust": str(comparison.holdout_description),
            **_encode_metrics(comparison.metrics),
            "changes": _encode_rows(comparison.verdict_changes),
        }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _encode_subset(subset: SubsetEvaluation) -> JsonObject:
    return {
        "attributes": subset.attributes,
        "validation_r2": subset.validation_r2,
        "test_r2": subset.test_r2,
        "clusters": subset.clusters,
        "silhouette": subset.silhouette,
    }


def _encode_selection(selection: TargetSelection) -> JsonObject:
    forest = selection.forest
    return {
        "selected": selection.selected,
        "target": selection.target,
        "chosen": _encode_subset(selection.chosen),
        "baseline": _encode_subset(selection.baseline),
        "sweep": [_encode_subset(subset) for subset in selection.sweep],
        "stepwise": [_encode_subset(subset) for subset in selection.stepwise],
        "ranking": [
            {"name": attribute.name, "importance": attribute.importance, "error": attribute.error}
            for attribute in selection.ranking
        ],
        "twins": [
            {"name": attribute.name, "kept": attribute.kept, "correlation": attribute.correlation}
            for attribute in selection.twins
        ],
        "forest": {
            "n_estimators": forest.n_estimators,
            "criterion": forest.criterion,
            "max_depth": forest.max_depth,
            "min_samples_leaf": forest.min_samples_leaf,
            "min_samples_split": forest.min_samples_split,
            "max_features": forest.max_features,
            "random_state": forest.random_state,
        },
        "tuned_r2": selection.tuned_r2,
        "training_rows": selection.training_rows,
        "test_rows": selection.test_rows,
        "set_aside": {column: str(reason) for column, reason in selection.set_aside.items()},
        "notes": [str(note) for note in selection.notes],
    }


def serialize_attribute_selection(result: AttributeSelectionResult) -> str:
    """Serialize `result` as the JSON document of `attributes --out`."""
    targets = {}
    for target, selection in result.targets.items():
        targets[target] = _encode_selection(selection)
        if result.categories is not None:
            targets[target]["category_shares"] = selection.compute_category_shares(result.categories)
    document = {
        "selected": result.selected,
        "search": result.search_preset,
        "seed": result.seed,
        "groups": result.group_column,
        "targets": json.loads(
            json.dumps(targets), parse_float=lambda digits: round(float(digits), _DECIMAL_COUNT)
        ),
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
