"""Validates the table of consumer sets, and reduces it to one row per set."""

import pandas as pd

from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.common.text import normalize_text
from midas_es.ingestion.generic_tables import parse_numeric_column

MAX_SET_COUNT = 20_000  # every set is compared with every other

_MAX_QUOTED_LENGTH = 40
_TRUE_VALUES = {"1", "1.0", "true", "yes", "y", "si", "sim", "s"}
_FALSE_VALUES = {"0", "0.0", "false", "no", "n", "nao", ""}


def parse_set_ids(table: pd.DataFrame, column: str) -> pd.Series:
    """Return `column` of `table` as text, so that 964 in one table matches "964" in another."""
    set_ids = table[column].convert_dtypes().astype("str").str.strip()
    is_blank = set_ids.isna() | (set_ids == "")
    if is_blank.any():
        raise InputError(
            PluralMessage(
                "limits.empty-set-id",
                "`{column}` is empty on {count:,} row. Fill it in, or remove that row.",
                "`{column}` is empty on {count:,} rows. Fill it in, or remove those rows.",
                count=is_blank.sum(),
                column=column,
            )
        )
    return set_ids


def aggregate_rows_per_set(
    table: pd.DataFrame, id_column: str, target_column: str | None, year_column: str | None, year_count: int
) -> pd.DataFrame:
    """Return one row of `table` per set, indexed by `id_column`.

    With a `year_column`, each set keeps its latest row and the mean of `target_column` over the last
    `year_count` years.
    """
    table = table.set_index(parse_set_ids(table, id_column)).drop(columns=id_column)
    if table.index.nunique() > MAX_SET_COUNT:
        raise InputError(
            Message(
                "limits.too-many-sets",
                "The table has over {maximum:,} sets. Give one row for each set, not each consumer.",
                maximum=MAX_SET_COUNT,
            )
        )
    if target_column:
        table[target_column] = parse_non_negative_column(table, target_column)
    if year_column is None:
        if table.index.has_duplicates:
            raise InputError(
                Message(
                    "limits.duplicate-set-id",
                    "The set {set_id} has several rows. "
                    "If they are years, name their column with --year. If not, give an --id that is unique.",
                    set_id=table.index[table.index.duplicated()][0],
                )
            )
        return table

    table[year_column] = parse_numeric_column(table, year_column)
    is_invalid = (
        table[year_column].isna().to_numpy() | table.set_index(year_column, append=True).index.duplicated()
    )
    if is_invalid.any():
        raise InputError(
            Message(
                "limits.invalid-year",
                "The set {set_id} has a missing or duplicate value in `{column}`. Give one row a year.",
                set_id=table.index[is_invalid][0],
                column=year_column,
            )
        )
    latest_rows = (
        table.sort_values(year_column)
        .groupby(level=0)
        .tail(1)
        .loc[table.index.unique()]
        .drop(columns=year_column)
    )
    if target_column:
        last_year = table[year_column][table[target_column].notna()].max()
        latest_rows[target_column] = (
            table[target_column][table[year_column] > last_year - year_count].groupby(level=0).mean()
        )
    return latest_rows


def parse_non_negative_column(table: pd.DataFrame, column: str) -> pd.Series:
    """Parse `column` of `table` as numbers, and raise `InputError` if one is negative."""
    values = parse_numeric_column(table, column)
    if (values < 0).any():
        raise InputError(
            Message(
                "limits.negative-value",
                "`{column}` contains {value:g}, but cannot be negative. Correct or empty such cells.",
                column=column,
                value=values.min(),
            )
        )
    return values


def parse_boolean_column(table: pd.DataFrame, column: str) -> pd.Series:
    """Parse `column` of `table` as yes or no in English, Spanish or Portuguese. Empty is false."""
    normalized_values = table[column].astype("str").fillna("").map(normalize_text)
    if invalid_values := sorted(set(normalized_values) - _TRUE_VALUES - _FALSE_VALUES):
        raise InputError(
            Message(
                "limits.invalid-boolean",
                "`{column}` contains `{value}`. Write yes or no, or 1 or 0.",
                column=column,
                value=invalid_values[0][:_MAX_QUOTED_LENGTH],
            )
        )
    return normalized_values.isin(_TRUE_VALUES)
