"""Tests that table names are data, which the application gives to the engine."""

import re
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pytest

from midas_es.engine.diagnostics import RulesError
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
from midas_es.engine.inference.session import run_inference
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.language.formatter import format_source
from midas_es.engine.language.parser import parse_rules
from midas_es.engine.semantics.analyzer import build_rule_set
from midas_es.engine.symbols import DataType, Symbol, SymbolTable, TableNames
from midas_es.miners.symbols import TABLE_NAMES

ALARM_TABLE_NAMES = TableNames(windowed=("alarms",), declarable=("alarms",))
ALARM_RULES = """\
column level: number in alarms

rule severe
  when max(level of remote alarms, last 1 alarm) > 5
  then add 10 points
"""


def test_new_table_is_parsed_formatted_checked_and_evaluated():
    assert format_source(ALARM_RULES, table_names=ALARM_TABLE_NAMES) == ALARM_RULES
    knowledge_base = build_knowledge_base({"a.rules": ALARM_RULES}, table_names=ALARM_TABLE_NAMES)
    symbol_table = SymbolTable({}, {"alarms": {"level": Symbol(DataType.NUMBER)}}, {"alarms": ("remote",)})
    levels = np.array([1.0, 9.0, 9.0, 1.0])
    table = SimpleNamespace(
        start=np.array([0, 2]),
        stop=np.array([2, 4]),
        anchor_days=np.zeros(2),
        get_column=lambda _, selection: levels[selection.rows],
    )
    source = SimpleNamespace(days=np.zeros(2), get_table=lambda *key: {("alarms", "remote"): table}[key])
    evaluator = Evaluator(build_rule_set(knowledge_base, symbol_table), source)
    assert run_inference(evaluator, evaluate_gates_per_subject).score.tolist() == [10, 0]


def test_parser_reserves_only_given_windowed_tables():
    assert parse_rules("let bills = 1", table_names=ALARM_TABLE_NAMES)
    assert parse_rules(
        "let alarms = 1 let customers = 2 column x: text in customers", table_names=TABLE_NAMES
    )
    with pytest.raises(RulesError):
        parse_rules("let alarms = 1", table_names=ALARM_TABLE_NAMES)


def test_grammar_contains_no_table_name():
    grammar = files("midas_es.engine.language").joinpath("grammar.lark").read_text("utf-8")
    assert not {*TABLE_NAMES.windowed, *TABLE_NAMES.declarable} & set(re.findall(r"\w+", grammar))
