"""The transformer energy balance, and the reading of its input file."""

import pandas as pd
import pytest

import midas_es
from midas_es.ingestion.cleaning.transformer_readings import read_transformer_readings
from midas_es.miners.detectors.energy_balance import collect_transformer_ids, describe_unmatched_transformers
from midas_es.miners.facts.partition import Partition
from midas_es.miners.notes.classifier import NoteClassifier
from tests.support.dataset_reader import read_dataset
from tests.support.monthly_bills import make_monthly_bills

DAILY_KWH_WITH_DROP = [40] * 24 + [10] * 12


def make_customer_bills(daily_kwh=(10,) * 36):
    """Return the bills of customer A, at `daily_kwh`, and of five others who use 50 kWh a day in total."""
    customer_bills = [
        make_monthly_bills("A", list(daily_kwh)),
        *(make_monthly_bills(f"N{index}", [10] * 36) for index in range(5)),
    ]
    return pd.concat(customer_bills).assign(transformer_id="007")


def make_transformer_readings(daily_kwh):
    return make_monthly_bills("007", [daily_kwh] * 36).rename(columns={"customer_id": "transformer_id"})


def compute_transformer_losses(bills, transformers, **options):
    facts = midas_es.facts(bills, ["transformer_loss"], transformers=transformers, **options)
    return facts["transformer_loss"].round(6).unique().tolist()


def get_customer_result(bills, transformers):
    return midas_es.analyze(bills, transformers=transformers).results.set_index("customer_id").loc["A"]


def test_transformer_loss_is_shared_by_its_customers_and_ignores_sampling():
    assert compute_transformer_losses(make_customer_bills(), make_transformer_readings(80)) == [0.25]
    assert compute_transformer_losses(
        make_customer_bills(), make_transformer_readings(80), where='customer_id = "A"'
    ) == [0.25]


def test_transformer_loss_ignores_pending_and_unexported_bills():
    assert compute_transformer_losses(make_customer_bills([10] * 34), make_transformer_readings(80)) == [0.25]
    assert compute_transformer_losses(
        make_customer_bills().query("period_end > '2025-07-01'"), make_transformer_readings(80)
    ) == [0.25]


def test_transformer_loss_counts_zero_before_contract_start():
    bills = make_customer_bills().query("customer_id != 'A' or period_end > '2025-07-01'")
    contract_starts = bills["customer_id"].map({"A": "2025-07-01"}).fillna("2020-01-01")
    assert compute_transformer_losses(
        bills.assign(contract_start=contract_starts), make_transformer_readings(110)
    ) == [0.5]


def test_transformer_loss_ignores_readings_from_as_of_day():
    readings = make_transformer_readings(80)
    readings.loc[30:, "kwh"] *= 9
    assert compute_transformer_losses(make_customer_bills(), readings, as_of="2025-07-01") == [0.25]


def test_lossy_transformer_alone_leaves_customer_clear():
    result = get_customer_result(make_customer_bills(), make_transformer_readings(120))
    assert "lossy_transformer" in result["rules"]
    assert result["verdict"] == "clear"


def test_transformer_balance_raises_or_lowers_drop_score():
    baseline_score = get_customer_result(make_customer_bills(DAILY_KWH_WITH_DROP), None)["score"]
    assert (
        get_customer_result(make_customer_bills(DAILY_KWH_WITH_DROP), make_transformer_readings(94))["score"]
        > baseline_score
        > get_customer_result(make_customer_bills(DAILY_KWH_WITH_DROP), make_transformer_readings(63))[
            "score"
        ]
    )


@pytest.mark.parametrize("daily_kwh", [0, 25, 60_000])
def test_impossible_balance_leaves_score_unchanged(daily_kwh):
    result = get_customer_result(
        make_customer_bills(DAILY_KWH_WITH_DROP), make_transformer_readings(daily_kwh)
    )
    assert "balance_distrusted" in result["rules"]
    assert result["score"] == get_customer_result(make_customer_bills(DAILY_KWH_WITH_DROP), None)["score"]


def test_simulated_transformers_without_theft_have_only_technical_losses():
    dataset = midas_es.simulate(1000, seed=2)
    facts = midas_es.facts(
        dataset.bills, ["transformer_id", "transformer_loss"], transformers=dataset.transformers
    )
    by_transformer = (
        facts.merge(dataset.truth).groupby("transformer_id").agg({"transformer_loss": "first", "loss": "any"})
    )
    normal_losses, theft_losses = (
        by_transformer["transformer_loss"][by_transformer["loss"] == has_loss] for has_loss in (False, True)
    )
    assert 0.03 < normal_losses.median() < 0.06
    assert theft_losses.quantile(0.75) > 0.08


@pytest.mark.parametrize(
    "text",
    [
        "transformer_id,period_end,kwh\n007,2025-01-31,1500.5\n007,2025-02-28,1400\n",
        "Balance\n\nTrafo;Fecha;Consumo (MWh)\n007;31/01/2025;1,5005\n007;28/02/2025;1,4\n",
        "Transformador,2025-01,2025-02,2025-03\n007,1500.5,1400,\n",
        "id,date,kwh\n007,2025-01-31,1500.5\n007,2025-02-28,1400\n",
    ],
)
def test_read_transformer_readings_accepts_bill_layouts_and_keeps_text_ids(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    dataset = read_transformer_readings(path)
    assert dataset.customers["customer_id"].tolist() == ["007"]
    assert dataset.bills["kwh"].tolist() == [1500.5, 1400]
    assert dataset.import_report.source_counts[0].table == "transformer readings"


def test_read_transformer_readings_applies_column_map(tmp_path):
    (path := tmp_path / "map.toml").write_text('[columns]\ntransformer_id = "CT"\n[units]\nkwh = "wh"')
    dataset = read_transformer_readings(
        make_transformer_readings(10).rename(columns={"transformer_id": "CT"}), path
    )
    assert dataset.bills["kwh"][0] == 310


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,date,kwh\nT1,2025-01-31,5\n", "no column that reads as `transformer_id`"),
        ("transformer_id,date\nT1,2025-01-31\n", "transformers: t.csv has no column that reads as `kwh`"),
        ("transformer_id,date,kwh\n", "transformers: it has no usable rows"),
        ("trafo,date,kwh\nT1,2025-01-31,5\n" + ",2025-02-28,5\n" * 3, "needs its transformer's id"),
        ("customer_id,transformer_id,date,kwh\nA,T1,2025-01-31,5\n", "seems to hold the bills"),
    ],
)
def test_read_transformer_readings_rejects_invalid_file(tmp_path, text, message):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(midas_es.InputError, match=message):
        read_transformer_readings(path)


def test_describe_unmatched_transformers_reports_unknown_id():
    transformer_ids = [
        collect_transformer_ids(Partition(read_dataset(make_customer_bills()), NoteClassifier({})))
    ]
    assert not describe_unmatched_transformers(
        Partition(read_transformer_readings(make_transformer_readings(80)), NoteClassifier({})),
        transformer_ids,
    )
    [notice] = describe_unmatched_transformers(
        Partition(
            read_transformer_readings(make_transformer_readings(80).assign(transformer_id=7)),
            NoteClassifier({}),
        ),
        transformer_ids,
    )
    assert (notice.id, notice.parameters["example"]) == ("transformers.unmatched", "7")
