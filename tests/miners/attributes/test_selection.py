from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from midas_es.miners.attributes.clustering import cluster_rows
from midas_es.miners.attributes.config import SEARCH_PRESETS
from midas_es.miners.attributes.forest import ForestConfig
from midas_es.miners.attributes.maia import select_attributes
from midas_es.miners.attributes.preprocessing import RegressionData, prepare_train_test_split
from midas_es.miners.attributes.selection import (
    AttributeImportance,
    drop_correlated_attributes,
    find_plateau_counts,
    run_forward_selection,
)
from midas_es.miners.attributes.stepwise import run_stepwise_selection
from midas_es.miners.attributes.tuning import tune_forest
from tests.support.planted_attributes import FAST_SEARCH_CONFIG, make_planted_table


def make_gaussian_table(columns, row_count=400):
    return pd.DataFrame(
        np.random.default_rng(0).normal(size=(row_count, len(columns))), columns=list(columns)
    )


def test_select_attributes_finds_planted_attributes_and_drops_correlated_copy():
    result = select_attributes(prepare_train_test_split(make_planted_table(), "DEC"), FAST_SEARCH_CONFIG)
    assert sorted(name.removesuffix("_twin") for name in result.selected) == ["bowl", "line", "step", "wave"]
    assert [{dropped.name, dropped.kept} for dropped in result.twins] == [{"line", "line_twin"}]
    assert result.chosen.test_r2 > result.stepwise[3].test_r2 + 0.1


def test_select_attributes_ignores_holdout_rows():
    split = prepare_train_test_split(make_planted_table(150, noise=1), "DEC")
    modified_split = replace(split, test=RegressionData(1 - split.test.attributes, split.test.target[::-1]))
    original, modified = (
        select_attributes(variant, replace(FAST_SEARCH_CONFIG, forward_step_count=1))
        for variant in (split, modified_split)
    )
    assert modified.chosen.test_r2 < original.chosen.test_r2
    assert (modified.forest, modified.ranking) == (original.forest, original.ranking)
    assert replace(modified.chosen, test_r2=0) == replace(original.chosen, test_r2=0)
    assert modified.baseline.attributes == original.baseline.attributes


def test_select_attributes_warns_of_unpredictable_target():
    result = select_attributes(
        prepare_train_test_split(make_gaussian_table("aby", 100), "y"), FAST_SEARCH_CONFIG
    )
    assert result.notes[-1].id == "attributes.weak-prediction"
    assert result.notes[-1].parameters == {"target": "y"}


def test_select_attributes_warns_of_redundant_attributes():
    table = make_gaussian_table("abcd", 200)
    result = select_attributes(
        prepare_train_test_split(table.assign(y=table["a"] ** 2), "y"), FAST_SEARCH_CONFIG
    )
    assert result.chosen.attribute_count == 4
    assert result.notes[-1].id == "attributes.redundant-attributes"
    assert result.notes[-1].parameters == {"target": "y", "attributes": ("a",)}


def test_forward_selection_prefers_independent_to_correlated_attribute():
    table = make_gaussian_table(["strong", "correlated", "weak"])
    table["correlated"] = table["strong"] + 0.7 * table["correlated"]
    data = RegressionData(table, (3 * table["strong"] + table["weak"]).to_numpy())
    assert run_forward_selection(data, ("strong", "correlated", "weak"), ForestConfig(30), 2)[1] == (
        "strong",
        "weak",
    )
    assert run_forward_selection(data, ("strong", "correlated", "weak"), ForestConfig(30), 0)[1] == (
        "strong",
        "correlated",
    )


def test_forward_selection_keeps_interacting_pair():
    table = make_gaussian_table("abc")
    data = RegressionData(table, (4 * np.sign(table["a"] * table["b"]) + 2 * np.sign(table["c"])).to_numpy())
    assert run_forward_selection(data, ("a", "b", "c"), ForestConfig(30), 2)[:2] == [("c",), ("a", "b")]


def test_drop_correlated_attributes_detects_negative_correlation():
    table = make_gaussian_table("ac").assign(b=lambda data: -data["a"])
    kept, dropped_attributes = drop_correlated_attributes(
        RegressionData(table, np.zeros(400)), [AttributeImportance(name, 0, 0) for name in "bac"]
    )
    assert (kept, dropped_attributes[0].name, dropped_attributes[0].kept) == (("b", "c"), "a", "b")


def test_find_plateau_counts_omits_negligible_improvements():
    assert find_plateau_counts({4: 0.40, 5: 0.48, 6: 0.481, 7: 0.50, 8: 0.49}, 0.05) == [5, 7]


def test_cluster_rows_finds_separated_clusters():
    centers = np.repeat(np.eye(4) * 20, 100, axis=0)
    result = cluster_rows(make_gaussian_table("abcd").to_numpy() + centers, seed=0)
    assert result.cluster_count == 4
    assert result.silhouette > 0.85


def test_stepwise_selection_removes_redundant_attribute():
    table = make_gaussian_table(["a", "b", "blend", "error"])
    table["blend"] = table["a"] + table["b"] + 0.5 * table["blend"]
    target = (table["a"] + table["b"] + 0.1 * table.pop("error")).to_numpy()
    subsets = run_stepwise_selection(RegressionData(table, target), 3)
    assert (subsets[0], set(subsets[1])) == (("blend",), {"a", "b"})


def test_group_validation_does_not_reward_group_identifier():
    groups = np.repeat(np.arange(20), 15)
    group_values = make_gaussian_table(["group_key", "y"], 20).iloc[groups]
    data = RegressionData(group_values[["group_key"]], group_values["y"].to_numpy())
    assert ForestConfig(30).compute_validation_r2(data) > 0.9
    assert ForestConfig(30).compute_validation_r2(replace(data, groups=groups)) < 0.2


@pytest.mark.parametrize("shift", [0, -10])
def test_tune_forest_runs_paper_preset_on_targets_of_either_sign(shift):
    table = make_planted_table(60, noise=0)
    data = prepare_train_test_split(table.assign(DEC=table["DEC"] + shift), "DEC").training
    search = replace(SEARCH_PRESETS["paper"], trial_count=6, trial_tree_count_range=(30, 30))
    progress_messages = []
    forest, _ = tune_forest(data, search, 0, progress_messages.append)
    assert (len(progress_messages), forest.max_features) == (6, 1)
