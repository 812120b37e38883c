"""Aggregates of an analysis, shared by the HTML report and the workbook."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.engine.explanation.roles import format_topic, is_starting_rule
from midas_es.engine.language.unparser import unparse_action, unparse_expression, unparse_ramp
from midas_es.reports.checksums import format_rule_location
from midas_es.reports.rule_view import STARTING_POINT_LABEL
from midas_es.results.models import AnalysisResult
from midas_es.results.suspect_summary import SUMMARY_TEXT_COLUMNS


def select_suspects(results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `results` whose verdict is suspect."""
    return results[results["verdict"] == "suspect"]


def split_fired_rule_names(results: pd.DataFrame) -> pa.ChunkedArray:
    """Return the list of fired rule names for each row of `results`."""
    return pc.split_pattern(pa.table(results[["rules"]])["rules"], " ")


def find_main_rules(analysis: AnalysisResult, row_count: int) -> pd.Series[str]:
    """Return the strongest rule for a loss, if any, in each of the first `row_count` rows of `analysis`."""
    knowledge_base, results = analysis.metadata.knowledge_base, analysis.results.head(row_count)
    positive_names = [
        name
        for name, rule in knowledge_base.rules.items()
        if knowledge_base.get_effective_points(rule) > 0 and not is_starting_rule(rule)
    ]
    # `rules` is in the order of each customer's own points, which for a graded rule are not its full amount.
    fired_names = split_fired_rule_names(results)
    flat_names = pc.list_flatten(fired_names)
    is_positive = pc.is_in(flat_names, pa.array(positive_names, pa.large_string()))
    row_indices, first_indices = np.unique(
        pc.list_parent_indices(fired_names).filter(is_positive).to_numpy(), return_index=True
    )
    names = np.full(len(results), None, object)
    names[row_indices] = flat_names.filter(is_positive).take(first_indices).to_pylist()
    suspect_names = analysis.suspect_summary["main_rule"].reindex(results["customer_id"])
    return suspect_names.set_axis(results.index).fillna(pd.Series(names, results.index, "str"))


def select_topic_points(analysis: AnalysisResult, customer_ids: pd.Series[str]) -> pd.DataFrame:
    """Return the starting points and topics of the suspects `customer_ids`, without all-zero columns."""
    points = analysis.suspect_summary.drop(columns=SUMMARY_TEXT_COLUMNS).reindex(customer_ids)
    return points.loc[:, points.any()].set_axis(customer_ids.index)


def aggregate_by_column(results: pd.DataFrame, column: str) -> pd.DataFrame:
    """Count customers and suspects and sum `unbilled_kwh` by `column` of `results`, most suspects first."""
    groups = results.assign(suspect=results["verdict"] == "suspect").groupby(
        column, observed=True, dropna=False
    )
    table = pd.DataFrame({"customers": groups.size(), "suspects": groups["suspect"].sum()})
    table["unbilled_kwh"] = groups["unbilled_kwh"].sum(min_count=1)
    return table.sort_values("suspects", ascending=False, kind="stable").reset_index()


def aggregate_by_rule(analysis: AnalysisResult) -> pd.DataFrame:
    """Return each rule of `analysis` with its firing counts, most suspects first.

    `points` is the full amount, and `graded` is the ramp of a rule that may give less. A starting rule says
    nothing about a customer, so it comes last.
    """
    knowledge_base = analysis.metadata.knowledge_base
    fired_names = pc.list_flatten(split_fired_rule_names(select_suspects(analysis.results)))
    suspect_counts = {count["values"]: count["counts"] for count in pc.value_counts(fired_names).to_pylist()}
    rules = knowledge_base.rules.values()
    table = pd.DataFrame(
        {
            "rule": [rule.name for rule in rules],
            "title": [rule.title for rule in rules],
            "points": [knowledge_base.get_effective_points(rule) for rule in rules],
            "written_points": [rule.points for rule in rules],
            "suspects": [suspect_counts.get(rule.name, 0) for rule in rules],
            "customers": [analysis.firing_counts.get(rule.name, 0) for rule in rules],
            "when": [unparse_expression(rule.condition) for rule in rules],
            "then": [" and ".join(map(unparse_action, rule.actions)) for rule in rules],
            "source": [format_rule_location(rule) for rule in rules],
            "graded": [unparse_ramp(rule.ramp) if rule.ramp else "" for rule in rules],
            "topic": [
                str(STARTING_POINT_LABEL)
                if is_starting_rule(rule)
                else format_topic(knowledge_base.get_topic(rule))
                for rule in rules
            ],
        }
    )
    is_starting = np.array([is_starting_rule(rule) for rule in rules], bool)
    order = np.lexsort((-table["customers"].to_numpy(), -table["suspects"].to_numpy(), is_starting))
    return table.take(order).reset_index(drop=True)
