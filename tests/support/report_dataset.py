"""A dataset of 60 customers with 24 monthly bills each, and its rules."""

import pandas as pd

MARKUP_TEXT = "</script><!--<img src=x onerror=alert(1)>{{7*7}}&amp;"
FORMULA_TEXT = '=HYPERLINK("x")'
CONSUMPTION_DROP_IDS = ["C01", "C02", "C03", MARKUP_TEXT, FORMULA_TEXT]  # to a fifth, from May 2024
STOPPED_METER_IDS = ["C10", "C11"]
CUSTOMER_IDS = [
    *CONSUMPTION_DROP_IDS,
    *STOPPED_METER_IDS,
    "007",
    "Ñandú",
    "C1",
    *(f"C{number}" for number in range(20, 70)),
]
RULES = """
let recent = mean(daily_kwh, last 6 months)
let former = mean(daily_kwh, last 12 months before last 12 months)

rule fell "Use fell"
  when recent < former / 2 and recent > 0
  then add 30 points and conclude possible_tampering
  because "It uses {recent} kWh a day."
  inspect "The seals."

rule stopped "Stopped <b>dead</b>"
  when recent = 0
  then add 25 points and conclude possible_meter_fault
  because "<script>alert(2)</script> The meter stands still."
  inspect "=1+1 <i>The display</i>."

rule noted "A note reports tampering"
  when any(notes where tamper)
  then add 10.5 points

rule northern when zone = "North" then subtract 2 points
rule worth_a_visit when score >= 20 then suspect
rule ordinary when score < 20 then clear
terms tamper: "seal broken"
"""


def generate_customer_bills(index, customer_id):
    for month, start in enumerate(pd.date_range("2023-01-01", periods=24, freq="MS")):
        consumption_factor = (
            1
            if month < 16
            else 0.2
            if customer_id in CONSUMPTION_DROP_IDS
            else 0
            if customer_id in STOPPED_METER_IDS
            else 1
        )
        yield {
            "customer_id": customer_id,
            "period_start": start,
            "period_end": start + pd.offsets.MonthEnd(),
            "kwh": round((8 + index % 5) * start.days_in_month * consumption_factor),
            "estimated": customer_id == "C01" and month == 4,
            "meter_id": f"M{index}" + "b" * (customer_id == "C01" and month >= 12),
            "zone": "<u>Hill</u>" if customer_id == MARKUP_TEXT else ["North", "South"][index % 2],
        }


def write_report_dataset(directory):
    bills = pd.DataFrame(bill for pair in enumerate(CUSTOMER_IDS) for bill in generate_customer_bills(*pair))
    bills.to_csv(directory / "bills.csv", index=False)
    visits = [
        ("C01", "2023-10-10", "clean", "All in order."),
        ("C01", "2024-09-05", "", "Reader found the seal broken again."),
        (MARKUP_TEXT, "2024-09-05", "", f"{MARKUP_TEXT} seal broken \x1b[31m\u202e end"),
    ]
    pd.DataFrame(visits, columns=["customer_id", "date", "result", "note"]).to_csv(
        directory / "visits.csv", index=False
    )
    (directory / "kb").mkdir()
    (directory / "kb" / "village.rules").write_text(RULES, "utf-8")
    return directory
