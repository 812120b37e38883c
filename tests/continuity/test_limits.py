import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midas_es.api.maia import limits
from midas_es.common.errors import InputError
from midas_es.continuity.config import LimitConfig
from midas_es.continuity.limits import compute_limit_trajectory

CONSUMER_SETS = pd.DataFrame({"set": list("ABCDE"), "rain": [0, 1, 3, 6, 10], "DEC": [10, 20, 30, 40, 5]})


def run_limits(table=CONSUMER_SETS, config_overrides=None, **options):
    config = LimitConfig(
        **{"min_similar": 2, "max_similar": 3, "heterogeneity": 30, **(config_overrides or {})}
    )
    return limits(table, "DEC", "set", **{"attributes": "rain", "method": config, **options})


def test_limits_match_hand_calculation():
    # The standard deviation of `rain` is 4.062, so 30% reaches 0.3 · 3 · 4.062 = 3.66 either way.
    table = run_limits().table
    assert table["look_alikes"].tolist() == ["B; C", "A; C", "B; A; D", "C; E", "D; C"]
    # A: 20 + 0.2 · (30 − 20). C: of 10, 20 and 40, 10 + 0.4 · (20 − 10). D: 5 + 0.2 · (30 − 5).
    assert table["limit"].tolist() == [22, 14, 14, 10, 32]
    assert table["complies"].tolist() == [True, False, False, False, True]
    assert table["heterogeneity"].tolist() == pytest.approx([24.62, 16.41, 24.62, 32.82, 57.44], abs=0.01)
    assert table["note"].tolist() == ["", "", "", "heterogeneity above 30%", "heterogeneity above 30%"]


def test_limits_use_median_for_isolated_sets():
    table = run_limits(CONSUMER_SETS.assign(island=["Sim", "não", "yes", None, "0"]), isolated="island").table
    assert table["limit"].tolist() == [25, 14, 20, 10, 32]


def test_limits_keep_incomplete_sets_but_not_as_neighbors():
    incomplete_sets = pd.DataFrame({"set": ["F", "G"], "rain": [np.nan, 0.5], "DEC": [0, np.nan]})
    table = run_limits(pd.concat([CONSUMER_SETS, incomplete_sets])).table
    assert table.loc["A", "limit"] == 22
    assert pd.isna(table.loc["F", "limit"]) and "gap in the attributes" in table.loc["F", "note"]
    assert table.loc["G", "limit"] == 14 and pd.isna(table.loc["G", "complies"])


def test_limits_average_performance_over_last_three_years():
    yearly_tables = [
        CONSUMER_SETS.assign(year=2020 + year_offset, DEC=CONSUMER_SETS["DEC"] * scale)
        for year_offset, scale in enumerate([9, 1, 2, 3])
    ]
    assert run_limits(pd.concat(yearly_tables[::-1]), year="year").table["limit"].tolist() == [
        44,
        28,
        28,
        20,
        64,
    ]


def test_trajectory_is_linear_and_rounded_up():
    table = run_limits(CONSUMER_SETS.assign(today=[10.5, 24, 14, 18, np.nan]), current_limit="today").table
    trajectory = table.filter(like="limit_year_")
    assert trajectory.loc["B"].tolist() == [23, 22, 21, 19, 18, 17, 16, 14]  # 1.25 less each year
    assert trajectory.loc["A"].tolist() == [10.5] * 8
    assert trajectory.loc["E"].isna().all()
    assert table["complies_with_current"].tolist() == [True, True, False, False, pd.NA]


@given(st.floats(0, 200), st.floats(0, 200), st.sampled_from([0, 0.1, 1]))
def test_trajectory_never_rises_or_falls_below_limit(current, limit, step):
    trajectory = (
        compute_limit_trajectory(pd.Series([current]), pd.Series([limit]), LimitConfig(round_to=step))
        .iloc[0]
        .to_numpy()
    )
    assert (np.diff([current, *trajectory]) <= 1e-8).all()
    assert min(current, limit) - 1e-8 <= trajectory[-1] <= limit + step + 1e-8


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_limits_ignore_row_order_and_units(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, 5, (40, 3)), columns=["rain", "area", "DEC"]).assign(set=range(40))
    transformed_table = table.assign(area=table["area"] * 1000 + 7).sample(frac=1, random_state=seed)
    original, transformed = (
        run_limits(variant, attributes="rain,area").table.sort_index()
        for variant in (table, transformed_table)
    )
    pd.testing.assert_frame_equal(original, transformed)


def test_limits_match_reference_calculation_with_default_config():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300, 3)), columns=["a", "b", "DEC"])
    z_scores = ((table - table.mean()) / table.std())[["a", "b"]].to_numpy()
    result = limits(table.assign(set=range(300)), "DEC", "set", attributes=["a", "b"]).table
    for row in range(300):
        distances = pd.Series(np.linalg.norm(z_scores - z_scores[row], axis=1)).drop(row).sort_values()
        group_size = min(100, max(50, (distances / (3 * 2**0.5) <= 0.2).sum()))
        assert result["limit"].iloc[row] == pytest.approx(
            table["DEC"][distances.index[:group_size]].quantile(0.2)
        )
    assert {50, 100} < set(result["similar_sets"])


@pytest.mark.parametrize(
    ("table", "options", "message_id", "parameters"),
    [
        (pd.concat([CONSUMER_SETS, CONSUMER_SETS]), {}, "limits.duplicate-set-id", {"set_id": "A"}),
        (
            pd.concat([CONSUMER_SETS, CONSUMER_SETS]).assign(year=2020),
            {"year": "year"},
            "limits.invalid-year",
            {"set_id": "A", "column": "year"},
        ),
        (CONSUMER_SETS.assign(set=[*"ABCD", None]), {}, "limits.empty-set-id", {"count": 1, "column": "set"}),
        (CONSUMER_SETS.assign(DEC=-1), {}, "limits.negative-value", {"column": "DEC", "value": -1}),
        (CONSUMER_SETS.assign(rain=1), {}, "limits.constant-attribute", {"column": "rain"}),
        (CONSUMER_SETS.head(1), {}, "limits.too-few-sets", {"target": "DEC"}),
        (
            CONSUMER_SETS.assign(island="perhaps"),
            {"isolated": "island"},
            "limits.invalid-boolean",
            {"column": "island", "value": "perhaps"},
        ),
        (
            CONSUMER_SETS,
            {"config_overrides": {"percentile": 120}},
            "limits.option-out-of-range",
            {"option": "--percentile", "value": 120, "minimum": 0, "maximum": 100},
        ),
        (
            CONSUMER_SETS,
            {"config_overrides": {"min_similar": 9}},
            "limits.min-above-max-similar",
            {"minimum": 9, "maximum": 3},
        ),
    ],
)
def test_limits_reject_invalid_sets_and_config(table, options, message_id, parameters):
    with pytest.raises(InputError) as error:
        run_limits(table, **options)
    assert (error.value.message.id, error.value.message.parameters) == (message_id, parameters)


@pytest.mark.parametrize(
    ("table", "attributes", "expected_text"),
    [
        (CONSUMER_SETS.assign(rain="wet"), "rain", "must hold numbers"),
        (CONSUMER_SETS, "rian", "Did you mean `rain`"),
        (CONSUMER_SETS, "DEC", "cannot be an attribute"),
    ],
)
def test_limits_reject_invalid_attributes(table, attributes, expected_text):
    with pytest.raises(InputError, match=expected_text):
        run_limits(table, attributes=attributes)
