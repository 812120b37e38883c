import pytest

from tests.support.detector_datasets import make_monthly_bills

pytestmark = pytest.mark.usefixtures("district")


def run_explain(cli, *arguments):
    result = cli("explain", "region.csv", *arguments, "--inspections", "visits.csv")
    assert result.exit_code == 0, result.stderr
    assert max(map(len, result.stdout.splitlines())) <= 80
    return result.stdout


def normalize_whitespace(text):
    return " ".join(text.split())


def test_explain_shows_points_location_values_and_advice(cli):
    output = normalize_whitespace(run_explain(cli, "007"))
    for expected in (
        "007: SUSPECT, score 25, possible tampering",
        "+25 lasting_drop (kb/own.rules:5)",
        "Daily use fell 70%, from 10 to 3 kWh.",
        "lasting_drop -> possible_tampering",
        "Check on site - The seals, and a bypass ahead of the meter.",
    ):
        assert expected in output


def test_explain_shows_values_for_rule_without_because(cli):
    assert "score < 20 (it is 0) and valid_readings >= 3 (it is 24)" in normalize_whitespace(
        run_explain(cli, "steady")
    )


def test_chart_marks_onset_month(cli):
    lines = run_explain(cli, "007").splitlines()
    top_row = lines[lines.index("kWh a day") + 1]
    marker_index = next(index for index, line in enumerate(lines) if "^" in line)
    assert lines[marker_index].index("^") == top_row.index("-") == lines[marker_index + 1].index("Jul 2022")


@pytest.mark.parametrize("last_month", ["2023-01", "2023-02", "2023-03", "2023-04"])
def test_chart_of_three_years_has_no_truncated_label(cli, last_month):
    bills = make_monthly_bills([123456789] * 60, first_month="2019-01")
    bills[bills["period_start"] <= last_month].to_csv("region.csv", index=False)
    lines = run_explain(cli, "A").splitlines()
    chart = lines[lines.index("kWh a day") + 1 :]
    assert chart[0].split("|")[0].strip() == "123M"
    assert all(len(word) in (3, 4) for word in chart[5].split())


def test_why_not_traces_conclusions_to_failed_condition(cli):
    output = run_explain(cli, "empty", "--why-not", "lasting_drop")
    assert '"House [boarded up]" (vacant)' in output
    assert output.partition("Why lasting_drop did not fire\n")[2].splitlines() == [
        "  no  rule lasting_drop (kb/own.rules:5)",
        "    yes fall >= 40%  [70%]",
        "    yes former_use > 2  [10]",
        "    no  not drop_explained",
        "      yes rule premises_empty (kb/own.rules:12)",
        "        yes any(notes where vacant, last 12 months)",
    ]


def test_why_not_names_missing_values(cli):
    output = normalize_whitespace(run_explain(cli, "007", "--why-not", "overloaded"))
    assert "? max_kw > contracted_kw [no value for max_kw, contracted_kw]" in output


def test_explain_handles_customer_without_bills(cli):
    output = run_explain(cli, "new", "--as-of", "2022-01-01")
    assert "No bills before this day." in output
    assert "No rule gave a verdict" in output


def test_explain_marks_stale_last_bill(cli):
    assert "last billed for December 2022" in normalize_whitespace(
        run_explain(cli, "007", "--as-of", "2024-01-01")
    )
    assert "last billed" not in normalize_whitespace(run_explain(cli, "007"))


def test_explain_omits_weak_advice_when_strong_exists(cli, kb):
    weak_rule_path = kb('rule weak when kwh >= 0 then add 1 point inspect "The doormat."')
    assert "doormat" not in run_explain(cli, "007", "--rules", weak_rule_path)
    assert "doormat" in run_explain(cli, "steady", "--rules", weak_rule_path)
