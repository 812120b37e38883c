"""Tests of decimal comma detection. In each snippet, ¦ marks the expected position of the caret."""

import pytest

import midas_es
from midas_es.engine.diagnostics import RulesError
from midas_es.engine.language.parser import parse_expression, parse_rules
from midas_es.miners.symbols import TABLE_NAMES


@pytest.mark.parametrize(
    "snippet",
    [
        "x in [3¦,45, 4,6]",
        "x in [3¦,45]",
        "x in [3¦,45,\n 4,6]",
        "x in [1¦,5; 2,5]",
        "x in [1.5,\n 2¦,5]",
        "x not in [-3¦,5, 2]",
        "x in [2¦,5%]",
        "x in [1¦,5%,2,75%]",
        "x in [0¦,5,1,5]",
        "x in [1¦,05,2]",
        "x in [1,250¦,000]",
        "x in [1¦,250.5, 7]",
        "x in [1.250¦,5]",
        "min(x, 0¦,5)",
        "min(x,0¦,5)",
        "max(-0¦,5,x)",
        "max(x * 1¦,5)",
        "abs(0¦,5)",
        "mean(x * 1¦,5, last 6 months)",
        "x then clear example fires with x = 4¦,5, y = 1",
        "x then clear example fires with x = 1¦,250,500",
    ],
)
def test_decimal_comma_is_refused_at_its_position(snippet):
    text = f"let a = 1\nrule b when {snippet}" + " then clear" * ("then" not in snippet)
    with pytest.raises(RulesError) as raised:
        parse_rules(text.replace("¦", ""), table_names=TABLE_NAMES)
    [diagnostic], lines = raised.value.diagnostics, text.partition("¦")[0].split("\n")
    assert diagnostic.code == "decimal-comma"
    assert diagnostic.message.id == "syntax.number-format"
    assert (diagnostic.range.line, diagnostic.range.column) == (len(lines), len(lines[-1]) + 1)


@pytest.mark.parametrize(
    "text",
    [
        "x in [1,2,3]",
        "x in [0,5,10,15]",
        "x in [1,2,3,\n4,5]",
        "x in [1,2,3,  # low\n4,5]",
        "x in [-1,0,1]",
        "x in [3,-4]",
        "x in [1.5,2.5]",
        "x in [1.5,2,3]",
        "x in [5,7.5]",
        "x in [10%,20%]",
        "x in [01,02]",
        "x in [2024,2025]",
        "x in [2024-01-31,2024-02-29]",
        "min(a,5)",
        "min(a1,5)",
        "min(1,5)",
        "min(5,a,7)",
        "mean(x * 2,last 6 months)",
    ],
)
def test_unambiguous_comma_is_a_separator(text):
    assert parse_expression(text, table_names=TABLE_NAMES) == parse_expression(
        text.replace(",", ", "), table_names=TABLE_NAMES
    )


def test_strings_and_comments_may_contain_decimal_commas():
    assert parse_expression('x = "3,45"  # 4,6', table_names=TABLE_NAMES).right.value == "3,45"


def test_message_shows_both_meanings():
    with pytest.raises(RulesError, match=r"write `3\.45`\. For two values, add a space: `3, 45`"):
        parse_expression("x in [3,45]", table_names=TABLE_NAMES)


def test_fmt_does_not_rewrite_a_file_with_a_decimal_comma(kb):
    path = kb(text := "let a=min(kwh, 0,5)\n")
    with pytest.raises(RulesError, match="decimal point"):
        midas_es.fmt([path])
    assert path.read_text() == text
