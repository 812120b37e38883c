"""Keeps only imported active electricity as consumption, whichever column says what a row measures."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.label_statistics import MAX_LABEL_COUNT, LabelStatistics
from midas_es.ingestion.cleaning.parallel_labels import count_parallel_labels
from midas_es.ingestion.import_log import BILL_TYPE_COLUMN, IS_POWER_COLUMN, SECOND_OF_DAY_COLUMN, ImportLog
from midas_es.ingestion.mapping.labels import NON_CONSUMPTION_KINDS
from midas_es.schema.tables import SERVICES, TABLE_SCHEMAS

IS_SUPPLEMENTARY_COLUMN = "#supplementary"
_STANDARD_LABEL_COLUMNS = ("register", "tariff", "bill_status")
_TIME_KEY_COLUMNS = ("customer", "period_end", SECOND_OF_DAY_COLUMN)


def list_label_columns(rows: pd.DataFrame) -> list[str]:
    """Return the text columns of `rows` that may say what a row measures."""
    standard_names = TABLE_SCHEMAS["bills"].input_columns.keys() - {
        *_STANDARD_LABEL_COLUMNS,
        "unit",
        "bill_type",
    }
    return [
        name
        for name in rows.columns
        if name not in standard_names
        and (name[0] != "#" or name == BILL_TYPE_COLUMN)
        and rows[name].dtype == "category"
    ]


def select_consumption_rows(
    rows: pd.DataFrame,
    selected_columns: Collection[str],
    import_log: ImportLog,
    statistics: LabelStatistics,
    region_statistics: LabelStatistics,
) -> pd.DataFrame:
    """Return `rows` with the service that their labels state, and with no date on those that are set aside.

    The map has already selected rows by `selected_columns`. The labels are counted in `statistics`, and
    `region_statistics` decides which columns apply.
    """
    names = [name for name in list_label_columns(rows) if name not in selected_columns]
    for name in names:
        statistics.values.update((name, value) for value in rows[name].cat.categories[: MAX_LABEL_COUNT + 1])
    rows = _apply_labels(rows, import_log, statistics, region_statistics)
    count_parallel_labels(rows, [name for name in names if name != BILL_TYPE_COLUMN], statistics)
    return rows


def _apply_labels(
    rows: pd.DataFrame, import_log: ImportLog, statistics: LabelStatistics, region_statistics: LabelStatistics
) -> pd.DataFrame:
    kinds_by_column = region_statistics.classify_values()
    if not kinds_by_column and IS_POWER_COLUMN not in rows:
        return rows

    def mark_rows(names: Collection[str], *kinds: str) -> BoolArray:
        mask = np.zeros(len(rows), bool)
        for name in names:
            mask |= (
                rows[name]
                .isin([value for value, kind in kinds_by_column[name].items() if kind in kinds])
                .to_numpy()
            )
        return mask & rows["period_end"].notna().to_numpy()

    for name in kinds_by_column:
        is_excluded = mark_rows([name], *NON_CONSUMPTION_KINDS)
        is_marked = is_excluded | mark_rows([name], "total", "period")
        if is_marked.any():
            is_paired = _mark_paired_rows(rows, name, is_excluded, mark_rows([name], "import"))
            statistics.marked_counts[name] += int(is_marked.sum())
            statistics.paired_counts[name] += int((is_marked & is_paired).sum())
    if (is_supplementary := mark_rows(kinds_by_column, "supplementary")).any():
        rows[IS_SUPPLEMENTARY_COLUMN] = is_supplementary
    names = region_statistics.find_channel_columns()
    for service in SERVICES[1:]:
        if (is_service := mark_rows(names, service)).any():
            services = rows["service"] if "service" in rows else pd.Series(index=rows.index, dtype="str")
            rows["service"] = services.astype(pd.CategoricalDtype(list(SERVICES))).mask(is_service, service)
    if "register" not in rows and (
        period_names := [name for name in names if "period" in kinds_by_column[name].values()]
    ):
        rows["register"] = rows[period_names[0]]
    is_export = mark_rows(names, "export")
    exports = rows[is_export]
    _reject_rows(rows, is_export, reasons.EXPORTED_ENERGY, import_log)
    _reject_rows(rows, mark_rows(names, "other"), reasons.NOT_ACTIVE_ENERGY, import_log)
    if (
        IS_POWER_COLUMN in rows
        and (is_power := (rows[IS_POWER_COLUMN] == 1).to_numpy()).any()
        and not is_power.all()
    ):
        _reject_rows(
            rows, is_power & _mark_shared_times(rows, ~is_power), reasons.NOT_ACTIVE_ENERGY, import_log
        )
    if (is_total := mark_rows(names, "total")).any():
        is_empty_total = (
            is_total
            & _mark_shared_times(rows, ~is_total)
            & (rows["kwh"].to_numpy() == 0 if "kwh" in rows else False)
        )
        is_part = ~is_total & _mark_shared_times(rows, is_total & ~is_empty_total)
        _reject_rows(rows, is_part, reasons.INCLUDED_IN_TOTAL, import_log)
        _reject_rows(rows, is_empty_total, reasons.NO_ENERGY, import_log)
    if len(exports) and {"days", "kwh"} <= set(rows.columns):
        rows["kwh_export"] = _align_export_energy(rows, exports)
    return rows


def _get_key_columns(rows: pd.DataFrame, *names: str) -> Sequence[pd.Series]:
    return [rows[name] for name in (*_TIME_KEY_COLUMNS, *names) if name in rows]


def _mark_shared_times(rows: pd.DataFrame, mask: BoolArray) -> BoolArray:
    """Mark the dated `rows` whose meter, service and time have a row in `mask`."""
    groups = pd.Series(mask, rows.index).groupby(
        list(_get_key_columns(rows, "meter_id", "service")), dropna=False
    )
    return np.asarray(groups.transform("any") & rows["period_end"].notna())


def _mark_paired_rows(
    rows: pd.DataFrame, name: str, is_excluded: BoolArray, is_import: BoolArray
) -> BoolArray:
    """Mark the `rows` that show the column `name` to be no attribute of the customer.

    They share their time with another label, or are `is_excluded` amid the customer's `is_import` rows.
    """
    time_groups = rows[name].cat.codes.groupby(list(_get_key_columns(rows)), dropna=False)
    has_other_label = time_groups.transform("min") != time_groups.transform("max")
    import_dates = rows["period_end"].where(is_import).groupby(rows["customer"])
    is_interleaved = rows["period_end"].between(import_dates.transform("min"), import_dates.transform("max"))
    return np.asarray(has_other_label | (is_excluded & is_interleaved))


def _reject_rows(rows: pd.DataFrame, mask: BoolArray, reason: Message, import_log: ImportLog) -> None:
    if mask.any():
        import_log.reject_rows(rows[mask], reason)
        rows["period_end"] = rows["period_end"].mask(mask)


def _align_export_energy(rows: pd.DataFrame, exports: pd.DataFrame) -> pd.Series[float]:
    """Return the energy of `exports` on the interval `rows` of the same time, shared among its registers."""
    keys = [name for name in _TIME_KEY_COLUMNS if name in rows]
    content = [*keys, *rows.columns.intersection(["meter_id", "register", "kwh"])]
    totals = exports.drop_duplicates(content).groupby(keys, dropna=False)["kwh"].sum()
    shares = totals / rows[rows["days"].notna()].drop_duplicates(content).groupby(keys, dropna=False).size()
    aligned = (
        rows[keys]
        .merge(shares.rename("kwh_export").reset_index(), how="left", on=keys)["kwh_export"]
        .set_axis(rows.index)
    )
    return rows["kwh_export"].fillna(aligned) if "kwh_export" in rows else aligned
