"""Serializes the report's customer table for its script."""

import json
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import Array
from midas_es.common.formatting import format_identifier, format_value
from midas_es.common.text import sanitize_text
from midas_es.engine.explanation.roles import format_topic, is_starting_rule
from midas_es.engine.explanation.summaries import sort_rules_by_weight
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language.nodes import Rule
from midas_es.reports.aggregates import (
    find_main_rules,
    select_suspects,
    select_topic_points,
    split_fired_rule_names,
)
from midas_es.reports.rule_view import (
    STARTING_POINT_LABEL,
    describe_full_points,
    format_points,
    format_score,
    get_rule_title,
)
from midas_es.results.displayed_columns import format_cell, get_output_name
from midas_es.results.models import AnalysisResult
from midas_es.results.suspect_summary import STARTING_POINTS_COLUMN

_MAX_CONTACT_BYTES = 500_000
_COLUMN_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "verdict": str,
    "score": format_score,
    "probability": lambda probability: format_value(probability, "%"),
    "kind": format_identifier,
    "zone": str,
    "onset": lambda day: f"{day:%b %Y}",
    "unbilled_kwh": lambda kwh: format_value(kwh, "0"),
    "finding": str,
}


def _build_firing_matrix(results: pd.DataFrame, rules: Sequence[Rule]) -> Array:
    """Return a Boolean matrix with a row for each of `results` and a column for each of `rules`."""
    fired_names = split_fired_rule_names(results)
    names = pa.array([rule.name for rule in rules], pa.large_string())
    columns = pc.index_in(pc.list_flatten(fired_names), names).fill_null(len(rules))
    firing_matrix = np.zeros((len(results), len(rules) + 1), bool)
    firing_matrix[pc.list_parent_indices(fired_names).to_numpy(), columns.to_numpy()] = True
    return firing_matrix[:, :-1]


def _encode_column(cells: pd.Series[Any], format_label: Callable[[Any], str]) -> dict[str, list[Any]]:
    """Dictionary-encode `cells`. Codes follow the sort order of the values, and 0 is missing."""
    codes, values = pd.factorize(cells, sort=True)
    return {
        "labels": ["", *(sanitize_text(format_label(value)) for value in values)],
        "codes": (codes + 1).tolist(),
    }


def _encode_rule(rule: Rule, knowledge_base: KnowledgeBase) -> dict[str, str]:
    """Return the name, title, topic and full amount of `rule`. A starting rule has an empty topic."""
    points, is_starting = knowledge_base.get_effective_points(rule), is_starting_rule(rule)
    return {
        "name": rule.name,
        "title": sanitize_text(str(STARTING_POINT_LABEL) if is_starting else get_rule_title(rule)),
        "topic": "" if is_starting else sanitize_text(format_topic(knowledge_base.get_topic(rule))),
        "points": str(describe_full_points(rule, format_points(points))) if points else "",
    }


def _encode_contacts(results: pd.DataFrame, show_columns: Sequence[str]) -> list[str]:
    """Join the `show_columns` of each of the first rows of `results` that fit in `_MAX_CONTACT_BYTES`."""
    contacts: list[str] = []
    remaining_bytes = _MAX_CONTACT_BYTES
    for cells in results[[get_output_name(name) for name in show_columns]].itertuples(index=False):
        contact = sanitize_text(", ".join(format_cell(cell) for cell in cells if pd.notna(cell)))
        if (remaining_bytes := remaining_bytes - len(contact.encode())) < 0:
            break
        contacts.append(contact)
    return contacts


def serialize_customer_table(analysis: AnalysisResult, row_count: int) -> str:
    """Serialize the rules and first `row_count` results of `analysis` as JSON that is safe in a script."""
    results, knowledge_base = analysis.results.head(row_count), analysis.metadata.knowledge_base
    rules = sort_rules_by_weight(knowledge_base)
    firing_matrix = _build_firing_matrix(results, rules)
    titles = {rule.name: get_rule_title(rule) for rule in rules}
    cells = results.assign(finding=find_main_rules(analysis, row_count).map(titles))
    # Suspects rank first, so their rows have the same indices here as in `results`.
    topic_points = select_topic_points(analysis, select_suspects(results)["customer_id"])
    display = analysis.metadata.display
    payload = {
        "ids": [sanitize_text(customer_id) for customer_id in results["customer_id"].tolist()],
        "columns": {
            name: _encode_column(cells[name], format_label)
            for name, format_label in _COLUMN_FORMATTERS.items()
        },
        "contacts": _encode_contacts(results, display.show_columns),
        "energies": select_suspects(results)["unbilled_kwh"].fillna(0).tolist(),
        "price": display.price and {"perKwh": display.price.per_kwh, "currency": display.price.currency},
        "rules": [_encode_rule(rule, knowledge_base) for rule in rules],
        "topics": [
            {"topic": sanitize_text(str(topic)), **_encode_column(points, format_points)}
            for topic, points in topic_points.items()
            if topic != STARTING_POINTS_COLUMN
        ],
        "fired": b64encode(np.packbits(firing_matrix, axis=1).tobytes()).decode(),
    }
    return json.dumps(payload, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
