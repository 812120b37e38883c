import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midas_es.common.errors import InputError
from midas_es.ingestion.generic_tables import coerce_to_numbers
from midas_es.miners.attributes.preprocessing import prepare_train_test_split
from tests.support.planted_attributes import make_planted_table

PLANTED_TABLE = make_planted_table(200, noise=1)
RANDOM_GENERATOR = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("name", "values", "reason_id"),
    [
        ("name", [f"set {number}" for number in range(200)], "attributes.excluded-non-numeric"),
        ("day", pd.date_range("2020", periods=200), "attributes.excluded-non-numeric"),
        ("year", 2020, "attributes.excluded-constant"),
        ("blank", np.nan, "attributes.excluded-empty"),
        ("rare", PLANTED_TABLE["line"].where(PLANTED_TABLE.index < 40), "attributes.excluded-mostly-missing"),
        ("row", range(200), "attributes.excluded-identifier"),
        ("CodMunicipio", RANDOM_GENERATOR.integers(0, 50, 200), "attributes.excluded-identifier"),
        (
            "minutes",
            60 * PLANTED_TABLE["DEC"] + RANDOM_GENERATOR.normal(size=200),
            "attributes.excluded-target-copy",
        ),
        ("steep", np.exp(3 * PLANTED_TABLE["DEC"]), "attributes.excluded-target-copy"),
        ("FEC", RANDOM_GENERATOR.random(200), "attributes.excluded-indicator"),
    ],
)
def test_split_excludes_unusable_column_with_reason(name, values, reason_id):
    split = prepare_train_test_split(PLANTED_TABLE.assign(**{name: values}), "DEC")
    assert list(split.excluded_columns) == [name]
    reason = split.excluded_columns[name]
    assert reason.id == reason_id
    if reason_id == "attributes.excluded-target-copy":
        assert reason.parameters["target"] == "DEC"
    assert name not in split.training.attributes


def test_split_keeps_count_and_boolean_columns():
    table = PLANTED_TABLE.assign(
        people=RANDOM_GENERATOR.integers(0, 10**6, 200),
        idhm=RANDOM_GENERATOR.integers(0, 9, 200),
        rural=PLANTED_TABLE["line"] > 0,
    )
    assert prepare_train_test_split(table, "DEC").excluded_columns == {}


def test_split_uses_kept_target_copy_with_warning():
    split = prepare_train_test_split(
        PLANTED_TABLE.assign(copy=PLANTED_TABLE["DEC"]), "DEC", kept_columns=["copy"]
    )
    assert "copy" in split.training.attributes
    assert split.notes[0].id == "attributes.possible-leakage"
    assert split.notes[0].parameters == {"column": "copy", "target": "DEC", "correlation": pytest.approx(1)}


def test_split_drops_and_counts_few_incomplete_rows():
    split = prepare_train_test_split(
        PLANTED_TABLE.assign(
            bowl=PLANTED_TABLE["bowl"].astype(object).where(PLANTED_TABLE.index >= 5, "n/a")
        ),
        "DEC",
    )
    assert len(split.training.target) + len(split.test.target) == 195
    (note,) = split.notes
    assert (note.id, note.parameters) == ("attributes.rows-dropped", {"count": 5, "columns": ("bowl (5)",)})


def test_split_imputes_many_incomplete_rows():
    split = prepare_train_test_split(
        PLANTED_TABLE.assign(bowl=PLANTED_TABLE["bowl"].where(PLANTED_TABLE.index >= 60)), "DEC"
    )
    assert (len(split.training.target), len(split.test.target)) == (160, 40)
    assert split.training.attributes.notna().all(axis=None)
    assert (split.notes[0].id, split.notes[0].parameters["count"]) == ("attributes.rows-imputed", 60)


def test_split_scales_by_training_rows_only():
    original_split = prepare_train_test_split(PLANTED_TABLE, "DEC")
    modified_table = PLANTED_TABLE.copy()
    modified_table.loc[original_split.test.attributes.index, "line"] = 1e6
    assert prepare_train_test_split(modified_table, "DEC").training.attributes.equals(
        original_split.training.attributes
    )
    assert original_split.training.attributes.agg(["min", "max"]).T.eq([0, 1]).all(axis=None)


@settings(max_examples=10)
@given(st.integers(5, 40), st.integers(0, 1000))
def test_split_keeps_each_group_in_one_set(group_count, seed):
    utility = pd.Series(np.arange(200) % group_count)
    split = prepare_train_test_split(
        PLANTED_TABLE.assign(utility=utility), "DEC", group_column="utility", seed=seed
    )
    assert set(utility[split.training.attributes.index]).isdisjoint(utility[split.test.attributes.index])
    assert 20 <= len(split.test.target) <= 60


@pytest.mark.parametrize(
    ("texts", "expected"),
    [(["1.234,5", "2,25", "?"], [1234.5, 2.25]), (["1.5", "inf", "2", "-3.4e38"], [1.5, 2])],
)
def test_coerce_to_numbers_ignores_invalid_cells(texts, expected):
    assert coerce_to_numbers(pd.Series(texts)).dropna().tolist() == expected


@pytest.mark.parametrize(
    ("table", "group_column", "message_id", "parameters"),
    [
        (
            PLANTED_TABLE.head(10),
            None,
            "attributes.too-few-rows",
            {"count": 10, "target": "DEC", "minimum": 30},
        ),
        (
            PLANTED_TABLE.assign(DEC=1),
            None,
            "attributes.constant-target",
            {"count": 1, "test_count": 1, "target": "DEC"},
        ),
        (PLANTED_TABLE[["DEC"]].assign(name="x"), None, "attributes.no-usable-column", {}),
        (
            PLANTED_TABLE.assign(utility=np.arange(200) % 2),
            "utility",
            "attributes.too-few-groups",
            {"minimum": 5, "column": "utility", "count": 2},
        ),
    ],
)
def test_split_rejects_unusable_table(table, group_column, message_id, parameters):
    with pytest.raises(InputError) as error:
        prepare_train_test_split(table, "DEC", group_column=group_column)
    assert (error.value.message.id, error.value.message.parameters) == (message_id, parameters)


def test_split_rejects_non_numeric_target():
    with pytest.raises(InputError, match="must hold numbers"):
        prepare_train_test_split(PLANTED_TABLE.assign(DEC="high"), "DEC")
