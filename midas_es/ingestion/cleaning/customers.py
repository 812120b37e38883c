"""Builds one row per customer, from the customers file and from the attributes that the bills repeat."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.categoricals import remove_unused_categories
from midas_es.common.messages import Message, PluralMessage
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.identifiers import normalize_ids
from midas_es.ingestion.cleaning.statistics import CleaningStatistics
from midas_es.ingestion.import_log import ROW_ID_COLUMN, ImportLog
from midas_es.schema.tables import CUSTOMER_COLUMNS

_NON_NULL_COUNT_COLUMN = "#non_null_count"


def collect_customer_ids(
    bills: pd.DataFrame,
    other_tables: Mapping[str, pd.DataFrame | None],
    import_log: ImportLog,
    statistics: CleaningStatistics,
) -> pd.Index[str]:
    """Return the sorted ids in `bills` and `other_tables`, and record their counts in `statistics`."""
    ids = billed_ids = remove_unused_categories(bills["customer_id"]).cat.categories
    for table, rows in other_tables.items():
        table_ids = (
            billed_ids[:0] if rows is None else remove_unused_categories(rows["customer_id"]).cat.categories
        )
        statistics.customer_counts_by_table[table] = len(table_ids)
        unbilled_ids = (
            table_ids[:0]
            if table_ids.empty or table_ids.equals(billed_ids)
            else table_ids[billed_ids.get_indexer(table_ids) < 0]
        )
        if len(unbilled_ids):
            ids, unlisted_ids = ids.union(unbilled_ids), billed_ids.difference(table_ids)
            normalized_ids = normalize_ids(unbilled_ids)
            similar_ids = unlisted_ids[normalized_ids.unique().get_indexer(normalize_ids(unlisted_ids)) >= 0]
            if len(similar_ids):
                similar_unbilled_ids = unbilled_ids[normalized_ids.isin(normalize_ids(similar_ids))]
                statistics.similar_ids.append((table, similar_ids, similar_unbilled_ids))
    statistics.customer_count = len(ids)
    import_log.add_warning(
        PluralMessage(
            "import.unbilled-customers",
            "{count:,} customer is named only outside the bills.",
            "{count:,} customers are named only outside the bills.",
            count=len(ids) - len(billed_ids),
        )
    )
    return ids


def add_customer_index(rows: pd.DataFrame, ids: pd.Index[str]) -> pd.DataFrame:
    """Return `rows` with the column `customer`: the index of each row's id in `ids`."""
    table_ids = rows["customer_id"].cat
    customer_indices = (
        np.arange(len(ids)) if table_ids.categories.equals(ids) else ids.get_indexer(table_ids.categories)
    )
    return rows.assign(customer=customer_indices.take(table_ids.codes.to_numpy()))


def deduplicate_customers(rows: pd.DataFrame, import_log: ImportLog) -> pd.DataFrame:
    """Keep one of `rows` per customer: that with the latest contract, and then the fewest missing values."""
    is_repeated = rows["customer"].duplicated(keep=False)
    if not is_repeated.any():
        return rows
    content_columns = sorted(rows.columns.drop(ROW_ID_COLUMN))
    conflicting_rows = rows[is_repeated]
    is_duplicate = conflicting_rows.duplicated(content_columns)
    import_log.reject_rows(conflicting_rows[is_duplicate], reasons.DUPLICATE)
    date_columns = [name for name in ("as_of", "contract_start", "holder_since") if name in rows]
    conflicting_rows = conflicting_rows[~is_duplicate].assign(
        **{_NON_NULL_COUNT_COLUMN: conflicting_rows.count(axis="columns")}
    )
    conflicting_rows = conflicting_rows.sort_values(
        list(dict.fromkeys([*date_columns, _NON_NULL_COUNT_COLUMN, *content_columns])), na_position="first"
    )
    is_superseded = conflicting_rows.duplicated("customer", keep="last")
    import_log.reject_rows(conflicting_rows[is_superseded], reasons.SUPERSEDED_CUSTOMER)
    return rows.drop(index=is_duplicate.index[is_duplicate].union(is_superseded.index[is_superseded]))


def build_customer_table(
    ids: pd.Index[str],
    customer_rows: pd.DataFrame | None,
    bills: pd.DataFrame,
    import_log: ImportLog,
    statistics: CleaningStatistics,
    region_statistics: CleaningStatistics,
) -> tuple[pd.DataFrame, list[str]]:
    """Return the customer table, and the names of the columns that moved to it from `bills`.

    A column moves if it is constant for every customer according to `region_statistics`. Each column that
    varies is counted in `statistics.varying_column_counts`, in place.
    """
    customers = pd.DataFrame(index=pd.RangeIndex(len(ids)))
    if customer_rows is not None:
        rows = (
            deduplicate_customers(customer_rows, import_log)
            .set_index("customer")
            .drop(columns=["customer_id", ROW_ID_COLUMN])
        )
        customers = rows.astype(dict.fromkeys(rows.select_dtypes(bool), "boolean")).reindex(customers.index)
    moved_columns = []
    for name in bills.columns.intersection(list(CUSTOMER_COLUMNS)).drop("customer_id"):
        column = (
            None
            if name in region_statistics.varying_column_counts
            else _extract_constant_values(bills[name], bills["customer"], len(ids))
        )
        if column is None:
            statistics.varying_column_counts[name] += 1
        if column is None and name == "as_of":
            import_log.add_warning(
                Message("import.varying-as-of", "`as_of` varies within a customer, so the earliest holds.")
            )
            column = bills.groupby("customer")[name].min().reindex(customers.index)
        if column is not None:
            customers[name] = _fill_missing_values(customers[name], column) if name in customers else column
            moved_columns.append(name)
    if "solar" in customers:
        customers["solar"] = customers["solar"].fillna(False).astype(bool)
    standard_columns = [name for name in CUSTOMER_COLUMNS if name in customers]
    customers = customers[standard_columns + sorted(customers.columns.drop(standard_columns))]
    customers.insert(0, "customer_id", ids)
    return customers, moved_columns


def _extract_constant_values(
    column: pd.Series[Any], customer: pd.Series[int], customer_count: int
) -> pd.Series[Any] | None:
    """Return each customer's value of `column`, or None if any customer has two."""
    present_rows = np.flatnonzero(column.notna())
    values = np.asarray(column.cat.codes if column.dtype == "category" else column)[present_rows]
    present_customers = customer.to_numpy()[present_rows]
    example_indices = np.full(customer_count, -1)
    example_indices[present_customers] = np.arange(len(present_customers))
    if (values != values[example_indices[present_customers]]).any():
        return None
    column = column.astype("boolean") if column.dtype.kind == "b" else column
    return pd.Series(column.array.take(np.append(present_rows, -1)[example_indices], allow_fill=True))


def _fill_missing_values(values: pd.Series[Any], fallback_values: pd.Series[Any]) -> pd.Series[Any]:
    if values.dtype == "category":
        return values.astype("str").fillna(fallback_values.astype("str")).astype("category")
    return values.fillna(fallback_values)
