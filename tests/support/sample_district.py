"""A dataset of four customers and a small knowledge base, for the tests of commands."""

import pandas as pd

from tests.support.detector_datasets import make_monthly_bills

DISTRICT_RULES = """\
let recent_use = mean(daily_kwh, last 6 months)
let former_use = mean(daily_kwh, last 12 months before last 6 months)
let fall = 1 - recent_use / former_use

rule lasting_drop "Consumption fell and stayed down"
  when fall >= 40% and former_use > 2 and not drop_explained
  then add 25 points and conclude possible_tampering
  because "Daily use fell {fall:%}, from {former_use} to {recent_use} kWh."
  inspect "The seals, and a bypass ahead of the meter."
  example fires with fall = 55%, former_use = 12

rule premises_empty
  when any(notes where vacant, last 12 months)
  then conclude drop_explained

rule overloaded
  when max_kw > contracted_kw
  then add 5 points

rule worth_a_visit
  when score >= 20
  then suspect

rule ordinary
  when score < 20 and valid_readings >= 3
  then clear

terms vacant: "boarded up", "vacío"
"""


def make_district_bills(suspect_id="007"):
    """Return the bills of `suspect_id`, a vacant home, a steady customer and a new one."""
    dropping_daily_kwh = [10] * 18 + [3] * 6
    daily_kwh_by_id = {
        suspect_id: dropping_daily_kwh,
        "empty": dropping_daily_kwh,
        "steady": [10] * 24,
        "new": [None] * 23 + [10],
    }
    return pd.concat(
        [make_monthly_bills(daily_kwh, customer_id) for customer_id, daily_kwh in daily_kwh_by_id.items()],
        ignore_index=True,
    )


def make_district_inspections(suspect_id="007", note="Not boarded up"):
    """Return a vacancy note for the vacant home, and `note` for `suspect_id`."""
    rows = [("empty", "2022-08-01", "House boarded up"), (suspect_id, "2022-09-01", note)]
    return pd.DataFrame(rows, columns=["customer_id", "date", "note"])


def write_district(directory, suspect_id="007", note="Not boarded up"):
    """Write kb/own.rules, region.csv and visits.csv to `directory`."""
    (directory / "kb").mkdir(exist_ok=True)
    (directory / "kb/own.rules").write_text(DISTRICT_RULES, "utf-8")
    make_district_bills(suspect_id).to_csv(directory / "region.csv", index=False)
    make_district_inspections(suspect_id, note).to_csv(directory / "visits.csv", index=False)
