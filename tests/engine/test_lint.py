"""Tests of the lint checks and of the examples in rules."""

from unittest.mock import ANY

import pytest

import midas_es

UNSATISFIABLE_CONDITIONS = [
    "kwh > 10 and kwh < 5",
    "kwh > 10 and not (kwh > 5 or solar)",
    'activity = "bar" and activity in ["home", "shop"]',
    "contracted_kw is missing and contracted_kw < 3",
    "count(bills where estimated, last 3 bills) > 3",
    "share(bills where estimated) > 50",
    "solar and not solar",
    "kwh > 10 unless kwh > 5",
]
SATISFIABLE_CONDITIONS = [
    "kwh > 10 and kwh < 10.001",
    "(kwh > 10 and kwh < 5) or solar",
    'activity != "bar" and activity != "home"',
    "count(bills where estimated, last 3 months) > 3",
    "kwh is missing unless kwh > 5",
    "kwh > 5 unless kwh > 5 and solar",
]


@pytest.fixture
def lint_source(kb):
    """Return a function that gives the code and parameters of each warning that has a source range."""
    return lambda text: [
        (diagnostic.code, diagnostic.message.parameters)
        for diagnostic in midas_es.check(kb=kb(text)).warnings
        if diagnostic.range.line
    ]


def test_lint_reports_only_unsatisfiable_rules(lint_source):
    text = "".join(
        f"rule r{index} when {condition} then clear\n"
        for index, condition in enumerate(UNSATISFIABLE_CONDITIONS + SATISFIABLE_CONDITIONS)
    )
    assert [(code, parameters["rule"]) for code, parameters in lint_source(text)] == [
        ("unsatisfiable-rule", f"r{index}") for index in range(len(UNSATISFIABLE_CONDITIONS))
    ]


def test_lint_reports_rule_with_unreachable_conclusion(lint_source):
    warnings = lint_source("rule a when solar and not solar then conclude b\nrule c when b then clear")
    assert warnings[1] == ("unsatisfiable-rule", {"rule": "c", "name": "b"})


def test_lint_reports_duplicates_and_unused_names(lint_source):
    warnings = lint_source(
        """let idle = 1
        rule a when solar and kwh > 1 then add 5 points and conclude possible_fault
        rule b when kwh > 1 and solar then add 9 points and conclude forgotten
        weight gone = 3"""
    )
    assert warnings == [
        ("unused-let", {"name": "idle"}),
        ("duplicate-rule", {"rule": "b", "original": "a", "location": ANY}),
        ("unused-conclusion", {"name": "forgotten"}),
        ("orphaned-weight", {"name": "gone"}),
    ]


def test_lint_reports_ineffective_example_binding(lint_source):
    text = "rule a when kwh > 1 then clear example silent with kwh > 5 example fires with kwh > 1"
    assert lint_source(text) == [("ineffective-binding", {"binding": "kwh > 5"})]


def test_lint_reports_shadowed_facts(lint_source):
    text = "let trend = 1\nrule a when trend > 0 then conclude solar\nrule b when solar then clear"
    assert lint_source(text) == [("shadowed-fact", {"name": name}) for name in ("trend", "solar")]


def test_lint_terminates_on_exponential_normal_form(lint_source):
    lets = "".join(f"let a{index + 1} = {' or '.join([f'a{index}'] * 200)}\n" for index in range(6))
    assert lint_source(f"let a0 = solar\n{lets}rule r when a6 then clear") == []


def test_check_reports_required_conclusion_that_no_rule_draws(kb):
    text = "rule a when solar then conclude drop_explained\nrule b when drop_explained then clear"
    [warning] = midas_es.check(kb=kb(text)).warnings
    assert warning.message.parameters == {"name": "low_use_explained"}
    assert str(warning).startswith("warning[missing-conclusion]: ")
    assert warning.to_dict()["range"] is None


def test_failed_example_names_unmet_condition(kb):
    result = midas_es.check(
        kb=kb(
            """let fall = 1 - kwh / 100
            rule empty when kwh = 0 then conclude explained
            rule drop when fall >= 40% and count(bills) > 2 and not explained then add 25 points
              example fires with fall = 55%, count(bills) = 3
              example fires with kwh = 10, count(bills) = 3
              example silent with fall = 55%, count(bills) = 3, explained
              example silent with fall is missing, count(bills) = 3
              example fires with fall = 39.6%, count(bills) = 3
              example fires with count(bills) = 3
              example silent with fall = 40%, count(bills) = 3
            rule flag when score >= 20 and months since contract_start > 6 then suspect
              example fires with score = 25, as_of = 2024-01-01, contract_start = 2023-01-01"""
        )
    )
    assert {diagnostic.range.line: str(diagnostic.message) for diagnostic in result.failed_examples} == {
        8: "`drop` should fire on this example, but `fall >= 40%` is not met (39.6%).",
        9: "`drop` should fire on this example, but `fall >= 40%` is unknown (no value for fall).",
        10: "`drop` should stay silent on this example, but it fires.",
    }


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("step_drop > 40", "Did you mean 40%?"),
        ("contracted_kw > 40%", "means 0.4 kW"),
        ("kwh > 1.000", "Did you mean 1000?"),
        ("any(notes where tampr2)", "Did you mean `tampr2`?"),
    ],
)
def test_lint_reports_probable_typo(kb, condition, expected):
    text = f'rule a\n  when {condition} then clear\nterms tampr: "x"\nterms tampr2: "y"'
    [diagnostic] = [warning for warning in midas_es.check(kb=kb(text)).warnings if warning.range.line]
    assert expected in str(diagnostic.message)


def test_lint_accepts_plausible_thresholds(lint_source):
    assert lint_source("rule a when step_drop > 0.4 and kwh > 1.25 and peer_drop < 1.500% then clear") == []
