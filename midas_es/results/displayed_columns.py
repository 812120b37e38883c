"""Passes input columns, such as the holder and the address, through to the results and the visit lists."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.formatting import format_value
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.schema.addresses import select_address_columns
from midas_es.schema.tables import BILL_COLUMNS, CUSTOMER_COLUMNS

# The columns that the results and the visit lists compute. An input column must not replace one.
_RESERVED_NAMES = frozenset(
    {
        *("rank", "verdict", "score", "probability", "kind", "onset", "unbilled_kwh", "rules", "reason"),
        *("change", "drop_cause", "previous_score", "previous_rules", "check", "starting_points", "finding"),
        *("crew", "stop", "date", "result", "note", "planned_date", "reading_found", "recovered_kwh"),
        *("chosen_as", "priority", "likelihood", "expected_kwh", "exclusion_reason"),
    }
)
_RESERVED_NAME_PREFIX = "customer_"


def get_output_name(column_name: str) -> str:
    """Return the name that the input column `column_name` has in the outputs."""
    return _RESERVED_NAME_PREFIX + column_name if column_name in _RESERVED_NAMES else column_name


def format_cell(value: Any) -> str:
    """Format the input cell `value`. A number may be a postcode, so it keeps all its digits, ungrouped."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")
    return format_value(value.date() if isinstance(value, pd.Timestamp) else value)


def _read_latest_values(facts: PointInTimeFacts, name: str) -> pd.Series[Any]:
    """Return each subject's attribute `name`, or else its value on the latest visible bill that has one."""
    dataset = facts.partition.dataset
    values: pd.Series[Any] = pd.Series(index=pd.RangeIndex(len(facts.days)), dtype="str")
    if name in dataset.bills:
        column, bills = dataset.bills[name], facts.get_table("bills")
        present_rows = np.append(-1, np.flatnonzero(column.notna()))
        latest_rows = present_rows[present_rows.searchsorted(bills.stop) - 1]
        visible_rows = np.where(latest_rows >= bills.start, latest_rows, -1)
        column = column.astype("boolean") if column.dtype.kind == "b" else column
        values = pd.Series(column.array.take(visible_rows, allow_fill=True))
    if name not in dataset.customers:
        return values
    attributes = dataset.customers[name].take(facts.customer_indices).reset_index(drop=True)
    if name not in dataset.bills:
        return attributes
    return attributes.astype(object).fillna(values.astype(object)).infer_objects()


def _read_column(facts: PointInTimeFacts, name: str) -> pd.Series[Any]:
    """Return the column `name` for the subjects of `facts`. A column outside the schemas becomes text."""
    values = _read_latest_values(facts, name)
    if values.dtype != "category" and (name in CUSTOMER_COLUMNS or name in BILL_COLUMNS):
        return values
    codes, distinct_values = pd.factorize(values)
    texts = pd.array([format_cell(value) for value in distinct_values.tolist()], "str")
    return pd.Series(texts.take(codes, allow_fill=True))


def read_displayed_columns(facts: PointInTimeFacts, names: Iterable[str]) -> pd.DataFrame:
    """Return the input columns `names`, under their output names, with a row for each subject of `facts`."""
    columns = {get_output_name(name): _read_column(facts, name) for name in names}
    return pd.DataFrame(columns, pd.RangeIndex(len(facts.days)))


def read_contact_columns(facts: PointInTimeFacts, show_columns: Iterable[str]) -> pd.DataFrame:
    """Return `show_columns`, then every address column of the input, for the subjects of `facts`."""
    dataset = facts.partition.dataset
    address_names = select_address_columns([*dataset.customers.columns, *dataset.bills.columns])
    other_names = [name for name in show_columns if name not in address_names]
    return read_displayed_columns(facts, [*other_names, *address_names])
