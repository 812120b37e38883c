"""Writes the speed benchmark's inputs to the working directory. The argument is the data directory."""

import gzip
import random
import shutil
import string
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import midas_es
from midas_es.api.simulation import write_simulation
from tests.support.labeled_notes import load_labeled_notes

REGION_CUSTOMER_COUNT = 81_385  # customers, as many as STEG has
SMALL_CUSTOMER_COUNT = 8_000
ATTRIBUTE_COLUMNS = ["activity", "tariff", "zone", "phases", "contracted_kw"]


def write_steg_inputs(data_directory: Path) -> None:
    Path("steg.csv").write_bytes(gzip.decompress((data_directory / "steg/bills.csv.gz").read_bytes()))
    bills = pd.read_csv("steg.csv", dtype={"meter_id": "str"}, parse_dates=["period_end"])
    bills.to_parquet("steg.parquet")
    bills = bills.assign(
        kwh=bills["kwh"].astype(float), service=bills["service"].replace("electricity", "Energía eléctrica")
    )
    bills.to_csv("spanish.csv", sep=";", decimal=",", date_format="%d/%m/%Y", encoding="cp1252", index=False)


def write_simulated_inputs() -> None:
    write_simulation("small.csv", SMALL_CUSTOMER_COUNT, 24)
    write_simulation("customers.csv", 10 * SMALL_CUSTOMER_COUNT, 24)
    write_simulation("short.csv", SMALL_CUSTOMER_COUNT, 12)
    write_simulation("long.csv", SMALL_CUSTOMER_COUNT, 120)
    pd.read_csv("small.csv").to_excel("small.xlsx", index=False)


def write_wide_input() -> None:
    """Write a table with twelve monthly columns and a few attributes, which is all that Energizados reads."""
    write_simulation("year.parquet", REGION_CUSTOMER_COUNT, 12)
    bills = pd.read_parquet("year.parquet").query("service == 'electricity'")
    bills["month"] = pd.to_datetime(bills["period_end"]).dt.strftime("%Y-%m")
    months = bills.pivot_table("kwh", "customer_id", "month", "sum", observed=True).iloc[:, -12:]
    attributes = bills.groupby("customer_id", observed=True)[ATTRIBUTE_COLUMNS].last()
    attributes.join(months.bfill(axis=1).ffill(axis=1)).reset_index().to_parquet("wide.parquet")


def write_hourly_input(customer_count: int = 300) -> None:
    hours = pd.date_range("2025-01-01", "2025-12-31 23:00", freq="h").strftime("%Y-%m-%d %H:%M")
    ids = [f"H{number}" for number in range(customer_count)]
    rows = pd.MultiIndex.from_product([ids, hours], names=["customer_id", "timestamp"])
    energy = np.random.default_rng(0).gamma(2, 0.2, len(rows)).round(3)
    pd.DataFrame({"kwh": energy}, rows).to_csv("hourly.csv")


def write_notes_input(count: int = 100_000) -> None:
    rng, texts = random.Random(0), list(load_labeled_notes("tuned"))
    ids = pd.read_csv("small.csv", usecols=["customer_id"])["customer_id"].unique()

    def generate_note(number: int) -> str:
        """Return two sentences with one typing error."""
        text = ". ".join(rng.sample(texts, 2))
        typo_index = rng.randrange(len(text))
        return f"{text[:typo_index]}{rng.choice(string.ascii_lowercase)}{text[typo_index + 1 :]} {number}"

    rows = [(rng.choice(ids), f"2025-{rng.randint(1, 12):02}-15", generate_note(row)) for row in range(count)]
    pd.DataFrame(rows, columns=["customer_id", "date", "note"]).to_csv("notes.csv", index=False)


def write_random_rules(count: int) -> None:
    """Write `count` rules, each with a random window, so that few subexpressions are shared."""
    rng = random.Random(count)
    lines = [
        f"rule drawn_{number} when {rng.choice(['mean', 'max', 'min', 'std'])}(daily_kwh, "
        f"last {rng.randint(2, 24)} months before last {rng.randint(1, 12)} months) "
        f"> {rng.randint(2, 40)} and trend < {rng.uniform(-0.9, 0):.2f} then add 1 points"
        for number in range(count)
    ]
    Path(f"{count}.rules").write_text("\n".join(lines))


if __name__ == "__main__":
    write_steg_inputs(Path(sys.argv[1]))
    write_simulated_inputs()
    write_wide_input()
    write_hourly_input()
    write_notes_input()
    write_random_rules(100)
    write_random_rules(1000)
    midas_es.init("start")
    shutil.move("start/region.csv", "example.csv")
