"""The load curve facts and their shipped rules, on one small region of known cases."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.pipeline.scoring import compute_run_facts
from tests.support.hourly_curves import FIRST_DAY, make_curve, make_rows, scale_curve

DAY_COUNT, ONSET = 84, 56
LATER = slice(ONSET, None)
ONSET_DATE = FIRST_DAY + pd.Timedelta(days=ONSET)
HOME = make_curve(DAY_COUNT)
LONG_HOME = make_curve(1000)
LONG_FACTORS = {
    "long_step": np.repeat([1, 0.5], [938, 62]),
    "long_zero": np.repeat([1, 0], [980, 20]),
    "long_gradual": np.interp(np.arange(1000), [400, 900], [1, 0.45]),
    "long_heating_season": np.where((np.arange(1000) + 154) % 364 < 100, 0.4, 1)[::-1],
}


def replace_later_days(values):
    curve = HOME.copy()
    curve[LATER] = np.broadcast_to(values, HOME.shape)[LATER]
    return curve


def make_catch_up_curve():
    """Return a curve whose evenings are zero-filled, with their energy in the next hour."""
    curve = scale_curve(HOME, 0, LATER, slice(18, 23))
    curve[LATER, 23] = HOME[LATER, 18:].sum(1) + 3
    return curve


CURVES = {
    "ordinary": HOME,
    "shunt": scale_curve(HOME, 0.4, LATER),
    "opened": replace_later_days(0.2 + (HOME - 0.2) * 0.2),
    "bypass": scale_curve(HOME, 0, LATER, slice(19, 24)),
    "estimated_zeros": scale_curve(HOME, 0, LATER, slice(19, 24)),
    "daylight_zeros": scale_curve(HOME, 0, LATER, slice(11, 16)),
    "catch_up": make_catch_up_curve(),
    "gap": scale_curve(HOME, np.nan, slice(ONSET, ONSET + 10)),
    "rounded": replace_later_days(HOME.round()),
    "clipped": replace_later_days(HOME.clip(max=0.8)),
    "empty": replace_later_days(HOME.clip(max=0.22)),
    "mains_off": scale_curve(HOME, 0, LATER),
    "reversed": scale_curve(HOME, -1, LATER),
    "solar": scale_curve(HOME, -1, LATER, slice(11, 16)),
    "night_shift": replace_later_days(np.roll(HOME**2, 8, 1)),
    "cold_room": replace_later_days(HOME - 0.16),
    "dead_phase": HOME,
    "unused_phase": HOME,
}


@pytest.fixture(scope="module")
def analysis():
    amperes = {"dead_phase": HOME + 2, "unused_phase": HOME + 2}
    rows = make_rows(
        CURVES | {f"peer {seed}": make_curve(DAY_COUNT, seed) for seed in range(1, 25)},
        estimated={"estimated_zeros": CURVES["estimated_zeros"] == 0},
        current_l1=amperes,
        current_l2=amperes,
        current_l3={"dead_phase": scale_curve(HOME + 2, 0, LATER), "unused_phase": HOME * 0},
    )
    long_curves = {name: LONG_HOME * factors[:, None] for name, factors in LONG_FACTORS.items()}
    long_curves["long_empty"] = np.vstack([LONG_HOME[:760], LONG_HOME[760:].clip(max=0.22)])
    long_rows = make_rows(long_curves)
    long_rows["period_start"] -= pd.Timedelta(days=len(LONG_HOME) - DAY_COUNT)
    events = pd.DataFrame({"customer_id": ["opened"], "date": ONSET_DATE, "event": "cover_opened"})
    return midas_es.analyze([rows, long_rows], events=events)


@pytest.fixture(scope="module")
def facts(analysis):
    names = ["base_load", "curve_days", "curve_step", "curve_step_date", "zero_hour_share", "dead_phase_days"]
    return compute_run_facts(analysis.scored_region.run, names).set_index("customer_id")


@pytest.mark.parametrize(
    ("customer_id", "verdict", "rules"),
    [
        ("ordinary", "clear", ""),
        ("shunt", "suspect", "sudden_step curve_scaled_down"),
        ("opened", "suspect", "sudden_step step_after_meter_event"),
        ("bypass", "suspect", "hours_at_zero"),
        ("clipped", "suspect", "clipped_peaks"),
        ("reversed", "suspect", "reversed_flow"),
        ("dead_phase", "suspect", "phase_without_current"),
        ("long_step", "suspect", "sudden_step step_outlasts_holiday"),
        ("solar", "undecided", "undeclared_export"),
        ("daylight_zeros", "undecided", "midday_at_zero"),
        ("mains_off", "undecided", "curve_at_zero"),
        ("long_zero", "undecided", "curve_at_zero"),
        ("long_empty", "undecided", "fall_left_standby often_on_standby"),
        ("long_gradual", "undecided", "fall_was_gradual"),
        ("empty", "clear", "standby_load_only"),
        ("night_shift", "clear", "shape_changed shape_unlike_peers"),
        ("cold_room", "clear", "base_load_vanished"),
        *((name, "clear", "") for name in ("estimated_zeros", "catch_up", "gap", "rounded", "unused_phase")),
        ("long_heating_season", "clear", ""),
    ],
)
def test_curve_rules_give_expected_verdict(analysis, customer_id, verdict, rules):
    result = analysis.results.set_index("customer_id").loc[customer_id]
    assert (result["verdict"], set(rules.split()) - set(result["rules"].split())) == (verdict, set()), result[
        "rules"
    ]


def test_curve_facts_have_known_values(facts):
    assert facts.loc["ordinary", "base_load"] == np.median(HOME[LATER].min(1)).round(9)
    assert facts.loc["shunt", "curve_step_date"] == ONSET_DATE
    assert facts.loc["shunt", "curve_step"] == pytest.approx(0.6, abs=0.02)
    assert facts.loc["bypass", "zero_hour_share"] == pytest.approx(5 / 24)
    assert facts.loc["dead_phase", "dead_phase_days"] == DAY_COUNT - ONSET


def test_curve_days_omit_estimates_gaps_and_zero_filled_days(facts):
    names = ["ordinary", "gap", "estimated_zeros", "catch_up"]
    assert facts.loc[names, "curve_days"].tolist() == [DAY_COUNT, DAY_COUNT - 10, ONSET, ONSET]


def test_step_gives_energy_at_stake_and_onset(analysis):
    result = analysis.results.set_index("customer_id").loc["shunt"]
    assert result["unbilled_kwh"] == pytest.approx(0.6 * HOME[LATER].sum(), rel=0.05)
    assert result["onset"] == ONSET_DATE
