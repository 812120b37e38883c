"""Tests of the errors for invalid rules. In each snippet, ¦ marks the expected position of the caret."""

import json
import pickle
import re

import pytest

import midas_es
from midas_es.engine.diagnostics import RulesError, Severity
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.semantics.analyzer import analyze_rules, build_rule_set
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table


def make_rule_source(condition):
    return f"rule a\n  when {condition}\n  then suspect"


EXPECTED_MESSAGES_BY_SOURCE = {
    make_rule_source("activity = ¦“bar”"): "straight double quotes",
    make_rule_source("activity = ¦'bar'"): "straight double quotes",
    make_rule_source('activity = ¦"bar'): "no closing quote",
    make_rule_source("kwh > 1¦,5"): "decimal point",
    make_rule_source("kwh > ¦.5"): "zero before",
    make_rule_source("kwh =¦= 5"): "single `=`",
    make_rule_source("kwh =¦> 5"): "`>=`",
    make_rule_source("kwh <¦> 5"): "`!=`",
    make_rule_source("solar ¦&& estimated"): "Write `and`",
    make_rule_source("kwh > 5 ¦kWh"): "without its unit",
    make_rule_source("1 < kwh ¦< 5"): "between",
    make_rule_source("kwh > 1 and ¦< 5"): "Name the fact again",
    make_rule_source('activity is ¦"bar"'): "only with `missing`",
    make_rule_source('activity in ¦("bar")'): "square brackets",
    make_rule_source("mean(kwh ¦last 6 months) > 1"): "comma before the window",
    make_rule_source("mean(kwh, last 6 ¦monts) > 1"): "Did you mean `months`?",
    make_rule_source("mean(kwh, last ¦1.5 years) > 1"): "whole number",
    make_rule_source("mean(kwh, last ¦3 notes) > 1"): "Count in days, weeks, months, years, bills",
    make_rule_source("solar ¦AND estimated"): "Did you mean `and`?",
    make_rule_source("kwh ¦betwen 1 and 2"): "Did you mean `between`?",
    make_rule_source("drop_date > ¦2023-02-30"): "no day 2023-02-30",
    make_rule_source("drop_date > ¦01/02/2023"): "2024-01-31",
    make_rule_source('drop_date > ¦"2023-02-01"'): "date without quotes",
    make_rule_source("¦step_dorp > 30%"): "Did you mean `step_drop`?",
    make_rule_source("¦KWH > 30"): "Did you mean `kwh`?",
    make_rule_source("activity = ¦bakery"): "double quotes",
    make_rule_source("¦avg(kwh) > 1"): "There are: abs, all",
    make_rule_source("¦maen(kwh) > 1"): "Did you mean `mean`?",
    make_rule_source("¦kwh"): "Compare it with something",
    make_rule_source("tariff = ¦20"): 'double quotes: "20"',
    make_rule_source("estimated = ¦1"): "`estimated` or `not estimated`",
    make_rule_source('¦activity > "a"'): "a number or a date is needed",
    make_rule_source('¦result = "clean"'): "belongs to inspections",
    make_rule_source('any(inspections where result = ¦"claen")'): "Did you mean `clean`?",
    make_rule_source("kwh > ¦previous kwh"): "needs a window",
    make_rule_source("¦mean(bills) > 1"): "Say which value",
    make_rule_source("¦any(gass bills)"): "electricity, gas, water",
    make_rule_source("¦drop_date * 2 > 1"): "With a date",
    make_rule_source("¦median(score among same zone) > 1"): "cannot use the score",
    make_rule_source("any(solar among others ¦same zone)"): "`among others with same COLUMN`",
    make_rule_source("any(solar among others within 100¦)"): "`among others within 100 m`",
    make_rule_source("any(solar among others within ¦1 km)"): "distance in metres",
    make_rule_source("any(solar among others within ¦10001 m)"): "up to 10000",
    make_rule_source("any(solar among others with same ¦zonne)"): "Did you mean `zone`?",
    make_rule_source("¦latest(kwh among others within 9 m) > 1"): "cannot go with `among`",
    make_rule_source("¦any(any(solar among same zone) among others within 9 m)"): "another `among`",
    "let big = kwh > 9\nlet a = any(solar among others with same ¦big)": "needs a column",
    make_rule_source(f"kwh > ¦{'9' * 400}"): "40 digits at most",
    "rule a when (kwh > 1 ¦then suspect": "closing bracket `)`",
    "rule a when kwh > 1 ¦suspect": "Expected `then`",
    "rule a when kwh > ¦then suspect": "Expected a fact",
    "rule a when kwh > 1 then¦\n\n# the end\n": "is incomplete",
    "rule a when kwh > 1 then ¦suspekt": "Did you mean `suspect`?",
    "rule a when kwh > 1 then add 5 ¦and suspect": "`points`",
    "rule a when kwh > 1 then add 5 points¦, suspect": "`and` with another action",
    "rule a ¦if kwh > 1 then suspect": "starts with `when`",
    "rule low¦-use when kwh > 1 then suspect": "hyphen",
    "¦Rule a when kwh > 1 then suspect": "Did you mean `rule`?",
    "¦// a comment": "with `#`",
    'rule a when solar then clear because "a" ¦because "b"': "one `because`",
    'rule a when solar then clear because "It is {¦kwhh}."': "Did you mean `kwh`?",
    'rule a when solar then clear because "{¦kwh.__class__}"': "Nothing is called",
    'rule a when solar then clear because "{¦kwh:>99}"': "does not suit",
    "rule a when solar then clear example fires with ¦solr": "Did you mean `solar`?",
    "rule a when solar then clear\nrule ¦a when solar then suspect": (
        "`rule a` is already defined in a.rules, line 1"
    ),
    "rule a when solar then add 1 point\nweight a = 2\nweight ¦a = 2": "`weight a` is already defined",
    "rule a when score > 1 then ¦add 5 points": "cannot carry points",
    "rule a when score > 1 then conclude b\nrule c when b then ¦add 5 points": "cannot carry points",
    "rule a when solar then conclude b\nrule c when ¦any(bills where b) then clear": "concluded by rules",
    "rule ¦a when b then conclude c\nrule d when not c then conclude b": (
        "Circular dependency: rule a -> conclusion b -> rule d -> conclusion c -> rule a"
    ),
    "let ¦a = a + 1": "Circular dependency: let a -> let a",
    "let ¦score = 1": "Choose another name",
    "¦base_rate 4.7": "between 0% and 100%",
    "column ¦kwh: text in bills": "always read as number",
    "column x: text in ¦notes": "one of bills, customers, inspections",
    make_rule_source("¦any(gas notes)"): "Write `notes` alone",
    "let ¦bills = 1": "Expected a name",
    "peers by ¦zome": "Did you mean `zone`?",
    "let big = kwh > 9\npeers by ¦big": "needs a column",
    f"let ¦a = {'not ' * 5000}solar": "nested more than 60 deep",
}


def capture_rules_error(text):
    knowledge_base = build_knowledge_base({"a.rules": text}, table_names=TABLE_NAMES)
    with pytest.raises(RulesError) as raised:
        build_rule_set(knowledge_base, build_symbol_table(knowledge_base))
    return raised.value


@pytest.mark.parametrize("snippet", EXPECTED_MESSAGES_BY_SOURCE, ids=lambda snippet: snippet[:60])
def test_error_is_reported_once_with_position_and_hint(snippet):
    [diagnostic] = capture_rules_error(snippet.replace("¦", "")).diagnostics
    lines = snippet.partition("¦")[0].split("\n")
    assert EXPECTED_MESSAGES_BY_SOURCE[snippet] in str(diagnostic.message)
    assert re.fullmatch(r"[a-z]+(-[a-z]+)*", diagnostic.code)
    assert diagnostic.severity == Severity.ERROR
    assert (diagnostic.range.line, diagnostic.range.column) == (len(lines), len(lines[-1]) + 1)


def test_all_errors_are_listed_without_cascading_from_unparsed_let():
    text = "let fall = 1 -\n\nrule a when fall > 1 and\tsolr then clear\nrule b when kwh == 0 then clear\n"
    assert str(capture_rules_error(text)) == (
        "a.rules:1:15: error[unexpected-end]: The statement is incomplete. "
        "Expected a fact, a number, or a text in double quotes.\n"
        "    let fall = 1 -\n"
        "                  ^\n\n"
        "a.rules:3:26: error[undefined-name]: "
        "Nothing is called `solr`: no fact, column, `let` or conclusion. "
        "Did you mean `solar`?\n"
        "    rule a when fall > 1 and solr then clear\n"
        "                             ^\n\n"
        "a.rules:4:18: error[invalid-operator]: Write a single `=` to compare.\n"
        "    rule b when kwh == 0 then clear\n"
        "                     ^\n\n"
        "3 errors to fix."
    )


def test_rules_error_truncates_long_listing():
    message = str(capture_rules_error("let a = = 1\n" * 20_000))
    assert message.count("^") == 50
    assert message.endswith("the first 50 are shown.")


def test_nesting_limit_includes_expanded_lets():
    chain = "".join(f"let a{n + 1} = a{n} + 1\n" for n in range(2000))
    assert "nested over 120 deep" in str(capture_rules_error(f"let a0 = 1\n{chain}"))


def test_check_rejects_oversized_rule_file(kb):
    with pytest.raises(midas_es.InputError, match="over 2,000,000 bytes"):
        midas_es.check(kb=kb("#" * 2_000_001))


def test_analyze_rules_returns_rule_set_and_serializable_diagnostics():
    text = "let a = solr\nlet b = a ==\nrule c when solar then clear"
    knowledge_base = build_knowledge_base({"a.rules": text}, table_names=TABLE_NAMES)
    rule_set, diagnostics = analyze_rules(knowledge_base, build_symbol_table(knowledge_base))
    assert [rule.name for rule in rule_set.rules] == ["c"]
    assert [diagnostic.code for diagnostic in diagnostics] == ["undefined-name", "invalid-operator"]
    assert json.loads(json.dumps(diagnostics[0].to_dict())) == {
        "code": "undefined-name",
        "severity": "error",
        "range": {"path": "a.rules", "start": {"line": 1, "column": 9}, "end": {"line": 1, "column": 13}},
        "message_id": "types.undefined-name",
        "message": str(diagnostics[0].message),
    }


@pytest.mark.parametrize(
    "expression",
    ["mean(kwh,\n last 3 bills)", "kwh * 5%", "abs(kwh)", "-kwh", "max(kwh, 1)", "days since as_of"],
)
def test_diagnostic_range_covers_whole_expression(expression):
    [diagnostic] = capture_rules_error(f"rule a when\n{expression} then clear").diagnostics
    lines = expression.split("\n")
    assert (diagnostic.range.line, diagnostic.range.column) == (2, 1)
    assert (diagnostic.range.end_line, diagnostic.range.end_column) == (1 + len(lines), len(lines[-1]) + 1)


def test_rules_error_survives_pickling():
    error = capture_rules_error("let a = solr")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
