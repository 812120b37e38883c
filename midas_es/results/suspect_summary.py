"""The explanation of every suspect as a table row, for reports that cannot give each one a page."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.engine.explanation.rendering import build_template, render_template
from midas_es.engine.explanation.roles import find_sustaining_signs, is_starting_rule, sum_points_by_topic
from midas_es.engine.explanation.summaries import SUSPECT_INDEX
from midas_es.engine.inference.session import InferenceResult
from midas_es.engine.language import nodes

SUMMARY_TEXT_COLUMNS = ["main_rule", "check"]
STARTING_POINTS_COLUMN = "starting_points"


def _select_strongest_rules(
    inference: InferenceResult,
    rules: Iterable[nodes.Rule],
    signs: Mapping[str, FloatArray],
    subject_indices: IntArray,
) -> pd.Series[str]:
    """Return the name of the strongest of `rules` that speaks for a visit, for each of `subject_indices`.

    The `signs` rank first, then the rules that add points, then those that have no points at all.
    """
    names = np.full(len(subject_indices), None, object)
    best_sign_points, best_points = np.zeros(len(names)), np.full(len(names), -np.inf)
    for rule in rules:
        if not (has_fired := inference.fired_by_rule[rule.name][subject_indices]).any():
            continue
        points = inference.get_points(rule.name)[subject_indices]
        sign_points = signs[rule.name][subject_indices] if rule.name in signs else np.zeros(len(names))
        is_supporting = has_fired & ((points > 0) | (not rule.points))
        is_stronger = (sign_points > best_sign_points) | (
            is_supporting & (best_sign_points == 0) & (points > best_points)
        )
        names[is_stronger] = rule.name
        best_sign_points[is_stronger], best_points[is_stronger] = (
            sign_points[is_stronger],
            points[is_stronger],
        )
    return pd.Series(names, dtype="str")


def build_suspect_summary(inference: InferenceResult, customer_ids: pd.Series[str]) -> pd.DataFrame:
    """Build a row for each suspect of `inference`, indexed by its entry in `customer_ids`.

    `main_rule` names the strongest reason for a visit, and `check` is the strongest rule's `inspect` text.
    Either may be missing. `starting_points` and a column for each topic add up to the score.
    """
    evaluator = inference.session.evaluator
    knowledge_base = evaluator.rule_set.knowledge_base
    subject_indices, signs = (
        np.flatnonzero(inference.verdict == SUSPECT_INDEX),
        find_sustaining_signs(inference),
    )
    rules = [rule for rule in knowledge_base.rules.values() if not is_starting_rule(rule)]
    finding_rules = [
        rule
        for rule in rules
        if knowledge_base.get_effective_points(rule) > 0 or "suspect" in rule.verdicts or rule.name in signs
    ]
    advising_rules = [rule for rule in rules if rule.inspect and rule.inspect.value]
    advising_names = _select_strongest_rules(inference, advising_rules, signs, subject_indices)
    instructions = np.full(len(subject_indices), None, object)
    for rule in advising_rules:
        if rule.inspect and (is_selected := (advising_names == rule.name).to_numpy()).any():
            template = build_template(rule.inspect)
            instructions[is_selected] = render_template(
                evaluator, template, subject_indices[is_selected]
            ).to_pylist()
    starting_points, points_by_topic = sum_points_by_topic(inference, subject_indices)
    columns = {
        "main_rule": _select_strongest_rules(inference, finding_rules, signs, subject_indices),
        "check": pd.Series(instructions, dtype="str"),
        STARTING_POINTS_COLUMN: starting_points,
        **points_by_topic,
    }
    return pd.DataFrame(columns).set_index(pd.Index(customer_ids.take(subject_indices)))
