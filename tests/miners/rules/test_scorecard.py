"""The scorecard method, and the safeguards that all methods share."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import midas_es
from midas_es.miners.rules import logistic
from midas_es.miners.rules.activations import compute_scores
from midas_es.miners.rules.lookups import apply_lookup, encode_out_of_fold, fit_lookup
from midas_es.pipeline.rule_loading import load_knowledge_base
from midas_es.pipeline.training import load_training_data

MONTHS = pd.period_range("2023-01", periods=14, freq="M")
VISIT_DATE = pd.Timestamp("2024-03-05")
ZONE_EFFECTS = {"north": 1.6, "east": 0.8, "south": 0, "west": -0.5, "port": -1, "hills": -1.5}
RULES_WITHOUT_WRITTEN_SCORE = """\
let suspect_from = 20
rule seal when seal_state = "broken" then add 20 points and conclude hard_evidence
rule worth_a_visit when score >= suspect_from then suspect
"""


def make_graded_dataset(size=2500, seed=0):
    """Return API arguments, and each customer's true probability, which rises with the zone and the use."""
    rng = np.random.default_rng(seed)
    customer_ids = np.array([f"C{index:05}" for index in range(size)])
    zones, monthly_kwh = rng.choice(list(ZONE_EFFECTS), size), rng.lognormal(5.5, 0.6, size)
    use_effect = np.clip((monthly_kwh - 300) / 300, 0, 1) * 3 - np.clip((200 - monthly_kwh) / 100, 0, 1) * 1.5
    probability = expit(-2.8 + use_effect + pd.Series(zones).map(ZONE_EFFECTS).to_numpy())
    bills = pd.DataFrame(
        {
            "customer_id": customer_ids.repeat(len(MONTHS)),
            "period_start": np.tile(MONTHS.start_time, size),
            "period_end": np.tile(MONTHS.end_time.normalize(), size),
            "kwh": (monthly_kwh.repeat(len(MONTHS)) * rng.uniform(0.9, 1.1, size * len(MONTHS))).round(),
        }
    )
    results = np.where(rng.random(size) < probability, "fraud", "clean")
    tables = {
        "bills": bills,
        "customers": pd.DataFrame({"customer_id": customer_ids, "zone": zones}),
        "inspections": pd.DataFrame({"customer_id": customer_ids, "date": VISIT_DATE, "result": results}),
    }
    return tables, pd.Series(probability, customer_ids)


def analyze_unvisited(tables, **options):
    return midas_es.analyze(tables["bills"], customers=tables["customers"], **options).results.set_index(
        "customer_id"
    )


def mine_quickly(tables, **options):
    return midas_es.mine(**tables, as_of=options.pop("as_of", "2024-03-06"), method="gri", **options)


@pytest.fixture(scope="module")
def scorecard(tmp_path_factory):
    tables, _ = make_graded_dataset()
    path = tmp_path_factory.mktemp("mined") / "mined.rules"
    mined_file = midas_es.mine(**tables, out=path, as_of="2024-03-06")
    return SimpleNamespace(
        tables=tables, path=path, summary=mined_file.summary, result=mined_file.summary.result
    )


def test_scorecard_is_short_graded_and_round(scorecard):
    rules = scorecard.result.rules
    assert scorecard.result.method == "scorecard"
    assert 2 <= len(rules) <= 12
    assert all(len(rule.predicates) + bool(rule.ramp) <= 2 for rule in rules)
    ramp_ends = [value for rule in rules if rule.ramp for value in (rule.ramp.start, rule.ramp.end)]
    assert ramp_ends
    assert all(float(f"{value:.2g}") == value for value in ramp_ends)


def test_scorecard_adds_points_only_where_losses_were_more_common(scorecard):
    totals = scorecard.result.training_counts
    for rule in scorecard.result.rules:
        if abs(rule.points) >= 5:
            hit_rate = rule.training_counts.hit_count / rule.training_counts.covered_count
            assert (hit_rate > totals.hit_count / totals.covered_count) == (rule.points > 0)


def test_scorecard_probabilities_match_truth_on_new_customers(scorecard):
    tables, probability = make_graded_dataset(1000, seed=1)
    results = analyze_unvisited(tables, rules=scorecard.path)
    assert results["probability"].corr(probability) > 0.93
    assert results["probability"].mean() == pytest.approx(probability.mean(), abs=0.02)
    suspects = results[results["verdict"] == "suspect"]
    assert len(suspects) > 20
    assert probability[suspects.index].mean() > 3 * probability.mean()


def test_compute_scores_equals_engine_scores(scorecard):
    options = {**scorecard.tables, "as_of": "2024-03-06"}
    bills = options.pop("bills")
    training_set = load_training_data(bills, options, include_features=True).training_set
    engine_scores = load_training_data(bills, options | {"rules": scorecard.path}).training_set.visits[
        "score"
    ]
    scores = compute_scores(scorecard.result, training_set, load_knowledge_base({})[0])
    assert scores == pytest.approx(engine_scores.to_numpy(), abs=1e-6)


def test_suspect_changes_equal_two_analyses(tmp_path):
    tables, _ = make_graded_dataset(1100)
    (written_path := tmp_path / "written.rules").write_text("rule small when kwh < 150 then add 30 points\n")
    # A recent visit would settle the verdict, so the first customers have none.
    tables["inspections"] = tables["inspections"].iloc[200:]
    options = {"as_of": "2024-03-06"}
    changes = mine_quickly(
        tables, out=(path := tmp_path / "mined.rules"), rules=written_path, **options
    ).summary.suspect_changes
    before, after = (
        set(midas_es.analyze(**tables, **options, rules=rules).suspects["customer_id"])
        for rules in (written_path, [written_path, path])
    )
    assert before - after and after - before
    assert (changes.kept_count, changes.added_count, changes.dropped_count) == (
        len(before & after),
        len(after - before),
        len(before - after),
    )


def test_shipped_verdicts_keep_hard_evidence_whatever_the_mined_score(tmp_path):
    tables, _ = make_graded_dataset(40)
    (path := tmp_path / "mined.rules").write_text(
        "base_rate 5%\nweight tampering_noted = 0\nrule everyone when kwh > 0 then subtract 30 points\n"
    )
    notes = pd.DataFrame(
        {"customer_id": ["C00003"], "date": "2024-02-01", "note": "The meter seal is broken"}
    )
    analysis = midas_es.analyze(**tables | {"inspections": notes}, rules=path)
    assert analysis.suspects["customer_id"].tolist() == ["C00003"]
    assert analysis.suspects["score"].item() < 0


def test_mined_points_do_not_accuse_customer_with_innocent_cause(tmp_path):
    tables, _ = make_graded_dataset(40)
    (path := tmp_path / "mined.rules").write_text(
        "base_rate 5%\nweight lasting_drop = 0\nrule any_fall when step_drop > 50% then add 40 points\n"
    )
    bills = tables["bills"]
    bills.loc[(bills["customer_id"] < "C00002") & (bills["period_end"] > "2023-08-31"), "kwh"] //= 5
    notes = pd.DataFrame(
        {
            "customer_id": ["C00000"],
            "date": "2023-09-20",
            "result": "no_access",
            "note": "Vivienda deshabitada",
        }
    )
    results = midas_es.analyze(**tables | {"inspections": notes}, rules=path).results.set_index("customer_id")
    assert results.loc[["C00000", "C00001"], "verdict"].tolist() == ["undecided", "suspect"]


def test_mine_guards_hard_evidence_if_verdicts_do_not(kb, tmp_path):
    tables, _ = make_graded_dataset(1500)
    is_broken = np.arange(1500) % 20 == 0  # unrelated to the losses
    tables["customers"]["seal_state"] = np.where(is_broken, "broken", "whole")
    kb_directory = kb(RULES_WITHOUT_WRITTEN_SCORE)
    mined_file = midas_es.mine(**tables, kb=kb_directory, out=(path := tmp_path / "guarded.rules"))
    assert any(rule.points < 0 for rule in mined_file.summary.result.rules)
    verdicts = analyze_unvisited(tables, kb=kb_directory, rules=path)["verdict"]
    assert set(verdicts[tables["customers"]["customer_id"][is_broken]]) == {"suspect"}


def test_mine_excludes_feature_that_grows_until_the_analysis():
    tables, _ = make_graded_dataset(400)
    tables["inspections"]["date"] = pd.Timestamp("2023-09-05")
    excluded_features = mine_quickly(tables).summary.result.excluded_features
    assert excluded_features["bill_count"].id == "screening.drift"
    assert not {"zone", "mean_daily_kwh"} & excluded_features.keys()


def test_mine_excludes_feature_that_follows_the_month_of_the_visit():
    tables, _ = make_graded_dataset(400)
    tables["inspections"]["date"] = np.resize(pd.to_datetime(["2023-07-05", "2023-11-05", "2024-03-05"]), 400)
    tables["customers"]["as_of"] = tables["inspections"]["date"]
    excluded_features = mine_quickly(tables).summary.result.excluded_features
    assert excluded_features["months_of_history"].id == "screening.drift"
    assert "mean_daily_kwh" not in excluded_features


def test_mine_drops_losses_whose_histories_were_cut_short(tmp_path):
    tables, _ = make_graded_dataset(1500)
    bills, visits = tables["bills"], tables["inspections"]
    cut_ids = visits["customer_id"][visits["result"] == "fraud"].iloc[:40]
    tables["bills"] = bills[~(bills["customer_id"].isin(cut_ids) & (bills["period_end"] < "2023-07-01"))]
    result = mine_quickly(tables, out=(path := tmp_path / "mined.rules")).summary.result
    assert result.dropped_row_count == 40
    steady_bills = bills[(bills["customer_id"] == "C00000") & (bills["period_end"] > "2023-07-01")]
    assert midas_es.analyze(steady_bills.assign(kwh=range(200, 240, 5)), rules=path).suspects.empty


@pytest.mark.parametrize(("table", "column"), [("customers", "status"), ("bills", "meter_status")])
def test_mine_keeps_inspections_but_not_column_filled_in_after_visit(table, column):
    tables, _ = make_graded_dataset(900)
    is_loss = tables["inspections"].set_index("customer_id")["result"] == "fraud"
    is_marked = tables[table]["customer_id"].map(is_loss | (np.arange(900) % 150 == 0))
    tables[table][column] = np.where(is_marked, "cut off", "live")
    mined_file = mine_quickly(tables)
    result = mined_file.summary.result
    assert result.excluded_features[column].id == "screening.leakage"
    assert "cut off" not in mined_file.text
    assert result.dropped_row_count == 0
    assert result.rules


def test_exclude_bars_column_and_features_made_from_it():
    tables, _ = make_graded_dataset(900)
    tables["customers"] = tables["customers"].rename(columns={"zone": "Zona"})
    mined_file = mine_quickly(tables, exclude="Zona")
    assert {"zone", "average_peer_rank"} <= mined_file.summary.result.excluded_features.keys()
    assert mined_file.summary.result.rules
    assert not any("zone" in line for line in mined_file.text.splitlines() if not line.startswith("#"))


def test_exclude_rejects_unknown_column():
    with pytest.raises(midas_es.InputError) as raised:
        mine_quickly(make_graded_dataset(50)[0], exclude=["zonne"])
    assert raised.value.message.id == "screening.unknown-column"
    assert "`zone`" in str(raised.value)


def test_fit_lookup_smooths_rates_and_merges_spellings():
    column = pd.Series(["Peña"] * 100 + ["PENA"] * 100 + ["b", "c", "d", None] * 200)
    lookup = fit_lookup(column, np.arange(1000) < 200)
    assert lookup.rates == {"PENA": 0.6, "b": 0.1, "c": 0.1, "d": 0.1}
    assert apply_lookup(lookup, pd.Series(["peña", "new", None])).tolist() == [0.6, 0.2, 0.2]


def test_encode_out_of_fold_ignores_labels_of_own_fold():
    rng = np.random.default_rng(0)
    column, labels, folds = (
        pd.Series(rng.choice(list("abcde"), 600)),
        rng.random(600) < 0.3,
        np.arange(600) % 3,
    )
    lookup = fit_lookup(column, labels)
    rates, changed_rates = (
        encode_out_of_fold(column, fold_labels, folds, lookup)
        for fold_labels in (labels, labels ^ (folds == 0))
    )
    assert (rates == changed_rates)[folds == 0].all()
    assert (rates != changed_rates)[folds == 1].all()


@pytest.mark.parametrize("seed", range(5))
def test_fit_coefficients_finds_optimum_within_bounds(seed):
    rng = np.random.default_rng(seed)
    activations = rng.random((6, 400)) * (rng.random((6, 400)) < 0.5)
    labels = rng.random(400) < expit(rng.normal(0, 2, 6) @ activations)
    prior = logistic.EMPTY_PRIOR.append_coefficients(np.ones(6), 0, -0.5, 1.0)

    def compute_objective(coefficients):
        return (
            logistic.compute_log_loss(coefficients @ activations, labels).sum()
            + coefficients @ coefficients / 2
        )

    coefficients = logistic.fit_coefficients(activations, labels, prior)
    assert np.isin(coefficients, [-0.5, 1.0]).any()
    for _ in range(50):
        neighbor = np.clip(coefficients + rng.normal(0, 0.1, 6), -0.5, 1.0)
        assert compute_objective(coefficients) <= compute_objective(neighbor) + 0.02
