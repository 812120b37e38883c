"""Splits a table into scaled training and test sets. Every decision uses only the training set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.ingestion.generic_tables import coerce_to_numbers, parse_numeric_column
from midas_es.miners.attributes.screening import filter_attribute_columns

TEST_FRACTION = 0.2
MIN_ROW_COUNT, MAX_ROW_COUNT, MAX_COLUMN_COUNT = 30, 10_000, 1_000
MIN_GROUP_COUNT = 5
MAX_DROPPED_ROW_FRACTION = 0.1
_MIN_TRAINING_GROUP_COUNT = 3  # one per cross-validation fold
_MAX_LISTED_EXCLUSION_COUNT = 10
_MAX_LISTED_MISSING_COLUMN_COUNT = 5


@dataclass(frozen=True)
class RegressionData:
    """Attributes and target values, with each row's group code if validation is by group."""

    attributes: pd.DataFrame
    target: FloatArray
    groups: IntArray | None = None

    def select_columns(self, names: Sequence[str]) -> RegressionData:
        """Return the same rows with only the attributes in `names`."""
        return RegressionData(self.attributes[list(names)], self.target, self.groups)


@dataclass(frozen=True)
class TrainTestSplit:
    """The training and test sets of one target, with the reason for each excluded column."""

    target_name: str
    training: RegressionData
    test: RegressionData
    excluded_columns: dict[str, Message]
    notes: tuple[Message, ...]


def prepare_train_test_split(
    table: pd.DataFrame,
    target: str,
    *,
    group_column: str | None = None,
    kept_columns: Collection[str] = (),
    seed: int = 0,
) -> TrainTestSplit:
    """Screen, split, impute and min-max scale `table` for predicting the column `target`.

    Args:
        table: Every column except `target` and `group_column` is a candidate attribute.
        target: Name of the numeric column to predict.
        group_column: Name of a column whose groups are each entirely in one of the two sets.
        kept_columns: Columns that are exempt from the identifier and leakage heuristics.
        seed: Seed of the row sample and of the split.
    """
    if table.shape[1] > MAX_COLUMN_COUNT:
        raise InputError(
            Message(
                "attributes.too-many-columns",
                "The table has over {maximum:,} columns. Remove those that cannot matter.",
                maximum=MAX_COLUMN_COUNT,
            )
        )
    table = table.reset_index(drop=True)
    target_values = parse_numeric_column(table, target).rename(target).dropna()
    notes = []
    if len(target_values) < len(table):
        notes.append(
            Message(
                "attributes.rows-without-target",
                "Rows left out for want of {target}: {count:,}.",
                target=target,
                count=len(table) - len(target_values),
            )
        )
    if len(target_values) < MIN_ROW_COUNT:
        raise InputError(
            PluralMessage(
                "attributes.too-few-rows",
                "Only {count} row has {target}. Choosing attributes takes {minimum} or more.",
                "Only {count} rows have {target}. Choosing attributes takes {minimum} or more.",
                count=len(target_values),
                target=target,
                minimum=MIN_ROW_COUNT,
            )
        )
    if len(target_values) > MAX_ROW_COUNT:
        notes.append(
            Message(
                "attributes.rows-sampled",
                "A random {sample_size:,} of the {row_count:,} rows are used.",
                sample_size=MAX_ROW_COUNT,
                row_count=len(target_values),
            )
        )
        target_values = target_values.sample(MAX_ROW_COUNT, random_state=seed)
    table = table.loc[target_values.index]

    group_codes = _encode_groups(table[group_column]) if group_column else np.arange(len(table))
    is_holdout = _select_test_rows(group_codes, seed)
    candidates = table.drop(columns=[target, group_column] if group_column else target)
    screening = filter_attribute_columns(candidates[~is_holdout], target_values[~is_holdout], kept_columns)
    if not screening.usable_columns:
        exclusions = list(screening.excluded_columns.items())[:_MAX_LISTED_EXCLUSION_COUNT]
        raise InputError(
            Message(
                "attributes.no-usable-column",
                "No column can serve as an attribute. Add numeric ones that describe the rows.",
            ),
            *(
                Message(
                    "attributes.column-excluded",
                    "`{column}` is excluded: {reason}.",
                    column=name,
                    reason=reason,
                )
                for name, reason in exclusions
            ),
        )

    values = candidates[list(screening.usable_columns)].apply(coerce_to_numbers)
    is_usable, missing_value_notes = _select_usable_rows(values, is_holdout)
    is_training, is_test = is_usable & ~is_holdout, is_usable & is_holdout
    _require_target_variation(target, target_values[is_training].nunique(), target_values[is_test].nunique())
    values = values.fillna(values[is_training].median())
    minimums, maximums = values[is_training].min(), values[is_training].max()
    scaled = (values - minimums) / (maximums - minimums).replace(0, 1)
    return TrainTestSplit(
        target,
        RegressionData(
            scaled[is_training],
            target_values[is_training].to_numpy(),
            group_codes[is_training] if group_column else None,
        ),
        RegressionData(scaled[is_test], target_values[is_test].to_numpy()),
        screening.excluded_columns,
        (*notes, *missing_value_notes, *screening.notes),
    )


def _require_target_variation(target: str, training_value_count: int, test_value_count: int) -> None:
    """Raise `InputError` unless `target` has at least two distinct values in each set."""
    if min(training_value_count, test_value_count) < 2:
        raise InputError(
            PluralMessage(
                "attributes.constant-target",
                "--target {target} has {count:,} distinct value in the training set and {test_count:,} in "
                "the test set; each needs at least 2. Choose another column.",
                "--target {target} has {count:,} distinct values in the training set and {test_count:,} in "
                "the test set; each needs at least 2. Choose another column.",
                count=training_value_count,
                test_count=test_value_count,
                target=target,
            )
        )


def _encode_groups(groups: pd.Series) -> IntArray:
    """Return an integer code for each of `groups`, and raise `InputError` if too few are distinct."""
    group_codes, unique_groups = pd.factorize(groups, use_na_sentinel=False)
    if len(unique_groups) < MIN_GROUP_COUNT:
        raise InputError(
            Message(
                "attributes.too-few-groups",
                "Holding out whole groups takes {minimum} or more, and `{column}` has {count}. "
                "Name a finer column, or leave --groups out.",
                minimum=MIN_GROUP_COUNT,
                column=groups.name,
                count=len(unique_groups),
            )
        )
    return group_codes


def _select_test_rows(group_codes: IntArray, seed: int) -> BoolArray:
    """Return the test set's mask: random whole groups, each added if it brings the size nearer its goal."""
    group_sizes = np.bincount(group_codes)
    remaining_row_count, test_groups = TEST_FRACTION * len(group_codes), list[int]()
    for group in np.random.default_rng(seed).permutation(len(group_sizes)).tolist():
        if (
            group_sizes[group] < 2 * remaining_row_count
            and len(group_sizes) - len(test_groups) > _MIN_TRAINING_GROUP_COUNT
        ):
            test_groups.append(group)
            remaining_row_count -= group_sizes[group]
    return np.isin(group_codes, test_groups)


def _select_usable_rows(values: pd.DataFrame, is_holdout: BoolArray) -> tuple[BoolArray, list[Message]]:
    """Return the mask of the rows of `values` to use, and notes on missing values.

    The paper drops rows with missing values. In a wide table that can be nearly all rows, so above
    `MAX_DROPPED_ROW_FRACTION` of the training set they are kept for imputation.
    """
    is_missing = values.isna()
    has_missing_value = is_missing.any(axis=1).to_numpy()
    if not has_missing_value.any():
        return ~has_missing_value, []
    missing_counts = (
        is_missing.sum().sort_values(ascending=False, kind="stable").head(_MAX_LISTED_MISSING_COLUMN_COUNT)
    )
    columns = [f"{name} ({count:,})" for name, count in missing_counts.items() if count]
    row_count = int(has_missing_value.sum())
    if has_missing_value[~is_holdout].mean() <= MAX_DROPPED_ROW_FRACTION:
        note = Message(
            "attributes.rows-dropped",
            "Rows dropped for gaps: {count:,}. Most gaps: {columns}.",
            count=row_count,
            columns=columns,
        )
        return ~has_missing_value, [note]
    note = Message(
        "attributes.rows-imputed",
        "Rows with gaps: {count:,}, too many to drop. The training rows' medians fill them. "
        "Most gaps: {columns}.",
        count=row_count,
        columns=columns,
    )
    return np.ones_like(has_missing_value), [note]
