"""Tests of `table` statements and of built-in contextual tables, whose names are not reserved."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.language import nodes
from midas_es.engine.language.formatter import format_source
from midas_es.engine.semantics.analyzer import analyze_rules
from midas_es.engine.semantics.lint import lint_rules
from midas_es.engine.semantics.name_resolution import resolve_table
from midas_es.miners.facts.fact_source import TableView
from midas_es.miners.facts.time_index import TimeIndexedTable
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table

CONTEXTUAL_TABLE_NAMES = replace(TABLE_NAMES, contextual=("events", "intervals"))
DECLARATIONS = "table orders\ncolumn kind: text in orders\ncolumn cost: number in orders\n"
BILLS = pd.DataFrame(
    {"customer_id": ["A"], "period_start": "2024-12-01", "period_end": "2024-12-31", "kwh": 9}
)


def analyze_source(text):
    """Analyze `text`, followed by a second file with `DECLARATIONS`."""
    sources = {"a.rules": text, "z.rules": DECLARATIONS}
    knowledge_base = build_knowledge_base(sources, table_names=CONTEXTUAL_TABLE_NAMES)
    return analyze_rules(knowledge_base, build_symbol_table(knowledge_base))


class OrderSource:
    """Two subjects on day 100. The first has orders on the days 10, 95 and 100, and the second has none."""

    def __init__(self, symbol_table):
        frame = pd.DataFrame({"customer": 0, "kind": ["cut", "visit", "cut"], "cost": [1.0, 2.0, 4.0]})
        table = TimeIndexedTable(frame.assign(date=pd.to_datetime([10, 95, 100], unit="D")), "date")
        self.partition = SimpleNamespace(get_table=lambda *_: table)
        self.symbol_table, self.customer_indices, self.days = symbol_table, np.arange(2), np.full(2, 100.0)

    def has_table(self, name):
        return name == "orders"

    def get_table(self, name, service=None):
        return TableView(self, name, service)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("count(orders)", [2, 0]),
        ('latest(orders where kind = "cut")', [10, np.nan]),
        ("count(orders, last 30 days)", [1, 0]),
        ("sum(cost of orders, last 1 order)", [2, np.nan]),
        ("sum(cost of orders, before last 1 orders)", [1, np.nan]),
        ("count(orders where kind changed and date > 1970-01-01)", [1, 0]),
        ("count(events)", np.nan),
    ],
)
def test_table_declared_in_other_file_is_windowed(source, expected):
    rule_set, diagnostics = analyze_source(f"let value = {source}")
    assert not diagnostics
    evaluator = Evaluator(rule_set, OrderSource(rule_set.symbol_table))
    np.testing.assert_array_equal(evaluator.evaluate_expression(nodes.Name("value")), expected)


@pytest.mark.parametrize(
    ("text", "expected_table"),
    [
        ("column events: number in bills let value = sum(events, last 12 months)", "bills"),
        ("column intervals: number in inspections let value = max(intervals where loss)", "inspections"),
        ("let orders = kwh > 1 let value = any(orders where estimated)", "bills"),
        ('column kind: text in bills let orders = 1 let value = sum(orders where kind = "a")', "bills"),
        ("let cost = 1 let kind = 2 let value = sum(kwh * cost * kind)", "bills"),
        ('let orders = 1 let value = latest(orders where kind = "cut")', "orders"),
        ("let orders = 1 let value = count(orders, last 3 orders)", "orders"),
        ("column events: number in bills let value = count(date of events)", "events"),
        ("column kind: number in events let value = any(events where kind > 1)", "events"),
        ("let table = 1 let lookup = 2 let value = sum(table) let other = lookup table more", "bills"),
    ],
)
def test_name_shared_with_table_resolves_to_expected_table(text, expected_table):
    rule_set, diagnostics = analyze_source(text)
    assert not diagnostics
    assert resolve_table(rule_set.knowledge_base.lets["value"].value, rule_set.symbol_table) == expected_table


@pytest.mark.parametrize(
    ("text", "expected_id"),
    [
        ("table bills", "syntax.reserved-table-name"),
        ("table customers", "syntax.reserved-table-name"),
        ("table month", "syntax.reserved-table-name"),
        ("column size: number in ordres let a = size", "syntax.invalid-choice"),
        ("let a = sum(cost of ordres)", "syntax.invalid-choice"),
        ("let a = count(bills, last 3 orders)", "types.invalid-window-unit"),
        ("let a = orders", "types.table-outside-window"),
        ("let a = sum(cost)", "types.column-outside-window"),
        ("let a = sum(orders)", "types.missing-argument"),
        ("let a = any(orders where size > 1)", "types.undefined-name"),
        ("column kind: number in orders", "rules.duplicate-definition"),
        ("column date: text in orders", "rules.column-type-conflict"),
        ("let a = 1 +\ntable more\nlet b = count(more)", "syntax.unexpected-end"),
    ],
)
def test_invalid_table_use_gives_one_error(text, expected_id):
    assert [diagnostic.message.id for diagnostic in analyze_source(text)[1]] == [expected_id]


def test_lint_warns_of_let_that_hides_declared_table():
    rule_set, _ = analyze_source(
        "let orders = kwh let events = kwh rule a when sum(orders) > sum(events) then clear"
    )
    assert [diagnostic.code for diagnostic in lint_rules(rule_set)] == ["shadowed-table"]


def test_format_source_needs_no_declaration():
    text = "table status\nlet a = sum(cost of orders, last 1 order) + count(status, last 1 status)\n"
    assert format_source(text.replace(" ", "  "), table_names=TABLE_NAMES) == text


def test_table_without_data_leaves_rules_silent(kb):
    rules = """rule no_order when not any(orders where kind = "cut") then add 1 point example fires
    rule few_orders when count(orders) = 0 then add 1 point"""
    result = midas_es.check(BILLS, kb=kb(DECLARATIONS + rules))
    assert not result.failed_examples
    assert not any(result.firing_counts.values())
    assert result.missing_columns == {"few_orders": ["orders"], "no_order": ["orders"]}


def test_export_columns_keep_table_names_and_their_types(kb):
    rules = "let total = sum(events) + max(intervals, last 1 bill) + sum(orders) + kind"
    bills = BILLS.assign(events=1, intervals=2, orders=4, kind=8)
    assert midas_es.facts(bills, ["total"], kb=kb(DECLARATIONS + rules))["total"].tolist() == [15]
