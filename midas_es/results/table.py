"""The table of results: a row for each customer."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.engine.evaluation.values import to_series
from midas_es.engine.explanation.summaries import SUSPECT_INDEX, build_reason_column, build_rules_column
from midas_es.engine.inference.session import InferenceResult
from midas_es.engine.language.nodes import VERDICTS
from midas_es.engine.semantics.lint import LOSS_CONCLUSION_PREFIX
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.results.back_billing import BackBillingEstimates

RANK_COLUMNS = ["customer_id", "verdict", "score"]  # the columns that `rank_results` needs


def count_rule_firings(inference: InferenceResult) -> Counter[str]:
    """Count the subjects of `inference` for which each rule fired."""
    return Counter({name: int(fired.sum()) for name, fired in inference.fired_by_rule.items()})


def classify_loss_kinds(inference: InferenceResult) -> pd.Categorical[str]:
    """Return, for each suspect of `inference`, the `possible_` conclusion with the most written points.

    A graded rule counts with the subject's share of its points, and every firing counts as 1 at least.
    """
    knowledge_base = inference.session.evaluator.rule_set.knowledge_base
    conclusions = sorted(
        name for name in knowledge_base.rules_by_conclusion if name.startswith(LOSS_CONCLUSION_PREFIX)
    )
    points = np.zeros((len(conclusions) + 1, len(inference.score)), np.float32)
    for row, name in enumerate(conclusions, 1):
        for rule in knowledge_base.rules_by_conclusion[name]:
            written_points = inference.get_activation(rule) * knowledge_base.rules[rule].points
            points[row] += inference.fired_by_rule[rule] * np.maximum(written_points, 1)
    codes = np.where(inference.verdict == SUSPECT_INDEX, points.argmax(0) - 1, -1)
    return pd.Categorical.from_codes(
        codes, pd.Index([name.removeprefix(LOSS_CONCLUSION_PREFIX) for name in conclusions], dtype="str")
    )


def build_result_table(
    inference: InferenceResult, facts: PointInTimeFacts, back_billing_method: str
) -> pd.DataFrame:
    """Build the unranked result row of each subject of `inference` and `facts`."""
    loss_kinds = classify_loss_kinds(inference)
    estimates = BackBillingEstimates(inference, facts, loss_kinds, back_billing_method)
    return pd.DataFrame(
        {
            "customer_id": facts.customer_ids.array,
            "verdict": pd.Categorical.from_codes(inference.verdict, pd.Index(VERDICTS)),
            "score": inference.score,
            "probability": inference.probability.round(6),
            "kind": loss_kinds,
            "onset": to_series(estimates.onset, DataType.DATE, len(loss_kinds)),
            "unbilled_kwh": estimates.kwh,
            "rules": pd.array(build_rules_column(inference), "str"),
            "reason": pd.array(build_reason_column(inference), "str"),
        }
    )


def compute_rank_order(verdict: IntArray, score: FloatArray) -> IntArray:
    """Return the stable order by `verdict`, then by descending `score`."""
    return np.lexsort((-score, verdict))


def rank_results(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`, sort them by verdict, score and customer id, and add `rank`.

    Columns are reordered one at a time, because a whole utility's results take a quarter of the memory.
    """
    results = pd.concat(tables, ignore_index=True)
    order = results["customer_id"].array.argsort()
    order = order[
        compute_rank_order(results["verdict"].cat.codes.to_numpy()[order], results["score"].to_numpy()[order])
    ]
    columns = {name: results.pop(name).array.take(order) for name in results.columns[::-1]}
    results = pd.DataFrame(dict(reversed(columns.items())), copy=False)
    results.insert(1, "rank", np.arange(1, len(results) + 1))
    return results
