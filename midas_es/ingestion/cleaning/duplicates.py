"""Resolves bills of one customer and day: duplicates, cancellations, reissues and parallel meters."""

import re
from dataclasses import dataclass

import pandas as pd

from midas_es.common.categoricals import remove_unused_categories
from midas_es.common.dates import SECONDS_PER_DAY, SECONDS_PER_HOUR
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.channels import IS_SUPPLEMENTARY_COLUMN, list_label_columns
from midas_es.ingestion.cleaning.clock_changes import is_repeated_time
from midas_es.ingestion.cleaning.label_statistics import create_unknown_labels_error
from midas_es.ingestion.import_log import (
    BILL_TYPE_COLUMN,
    IS_POWER_COLUMN,
    REVISION_COLUMN,
    ROW_ID_COLUMN,
    SECOND_OF_DAY_COLUMN,
    SOURCE_ID_STRIDE,
    ImportLog,
)
from midas_es.ingestion.mapping.config import format_column_map_hint, format_toml_value
from midas_es.ingestion.mapping.labels import are_labels_additive, classify_label
from midas_es.ingestion.mapping.synonyms import matches_pattern
from midas_es.ingestion.parsing.cells import format_cell

OCCURRENCE_INDEX_COLUMN = "#occurrence"  # Numbers the rows that have the same register and period.
BILLED_DAY_COUNT_COLUMN = "#days"  # The number of days on which the customer has bills.
ENERGY_COLUMN, IS_CREDIT_COLUMN, IS_REVERSED_COLUMN = "#energy", "#credit", "#reversed"
_SOURCE_COLUMN = "#source"
REGISTER_KEY_COLUMNS = ("meter_id", "register", "tariff")
_MIN_PARALLEL_DAY_SHARE = 0.75
_DAYTIME_SECONDS = (4 * SECONDS_PER_HOUR, 22 * SECONDS_PER_HOUR)  # No clock changes between these times.
_MAX_CHANNEL_COUNT = 4
_SERIAL_NUMBER_PATTERN = r"\d{3}"


@dataclass(frozen=True)
class DuplicatePolicy:
    """The treatment of different rows for one register and period.

    Attributes:
        same_period: "add" keeps them all, "replace" keeps one, and None infers which applies.
        superseded_reason: The rejection reason for the rows that are not kept.
        selected_columns: The columns by which the map selects rows, all of whose values are consumption.
    """

    same_period: str | None
    superseded_reason: Message
    selected_columns: tuple[str, ...] = ()


def resolve_same_day_bills(
    bills: pd.DataFrame, import_log: ImportLog, policy: DuplicatePolicy
) -> pd.DataFrame:
    """Return those of `bills`, which share a day and register, that `policy` keeps, sorted by content."""
    # The cost of sorting and grouping grows with the number of categories, used or not.
    bills = bills.assign(
        **{str(name): remove_unused_categories(bills[name]) for name in bills.select_dtypes("category")}
    )
    energy = bills["kwh" if "kwh" in bills else "index_end"]
    bills = bills.assign(**{ENERGY_COLUMN: energy, IS_CREDIT_COLUMN: energy < 0})
    period_columns = [
        name
        for name in ("customer", "period_end", SECOND_OF_DAY_COLUMN, *REGISTER_KEY_COLUMNS)
        if name in bills
    ]
    value_columns = [
        name for name in (IS_CREDIT_COLUMN, "index_start", "index_end", ENERGY_COLUMN) if name in bills
    ]
    content_columns = list(
        dict.fromkeys([*period_columns, *value_columns, *sorted(bills.columns.drop(ROW_ID_COLUMN))])
    )
    if REVISION_COLUMN in bills:
        revisions = bills[REVISION_COLUMN].astype("str").fillna("").rank(method="dense")
        latest_revisions = revisions.groupby(
            [bills[name] for name in period_columns], dropna=False
        ).transform("max")
        bills = _reject_bills(bills, revisions < latest_revisions, policy.superseded_reason, import_log)
    bills = bills.sort_values([*content_columns, ROW_ID_COLUMN], na_position="first")
    is_reversal_pair, bills[IS_REVERSED_COLUMN] = _mark_reversed_bills(bills, period_columns)
    bills = _reject_bills(bills, is_reversal_pair, reasons.CANCELLED, import_log)
    is_duplicate = bills.duplicated(content_columns) & ~mark_repeated_dst_hour(bills, content_columns)
    bills = _reject_bills(
        bills,
        is_duplicate | (bills[IS_REVERSED_COLUMN] & bills[IS_CREDIT_COLUMN]),
        reasons.DUPLICATE,
        import_log,
    )
    bills = _reject_bills(bills, mark_cancelled_bills(bills), reasons.CANCELLED, import_log)
    if policy.same_period != "add":
        is_superseded = _mark_superseded_bills(bills, period_columns, policy, import_log)
        bills = _reject_bills(bills, is_superseded, policy.superseded_reason, import_log)
    return bills.assign(**{OCCURRENCE_INDEX_COLUMN: bills.groupby(period_columns, dropna=False).cumcount()})


def mark_cancelled_bills(bills: pd.DataFrame) -> pd.Series[bool]:
    """Mark the `bills` that `bill_status` or `cancelled` declares cancelled."""
    is_cancelled = pd.Series(False, bills.index)
    for name in (name for name in ("bill_status", BILL_TYPE_COLUMN) if name in bills):
        is_cancelled |= bills[name] == "cancelled"
    if "cancelled" in bills:
        is_cancelled |= bills["cancelled"].fillna(False).astype(bool)
    return is_cancelled


def _reject_bills(
    bills: pd.DataFrame, mask: pd.Series[bool], reason: Message, import_log: ImportLog
) -> pd.DataFrame:
    if not mask.any():
        return bills
    import_log.reject_rows(bills[mask], reason)
    return bills[~mask]


def mark_repeated_dst_hour(bills: pd.DataFrame, key_columns: list[str]) -> pd.Series[bool]:
    """Mark the `bills` in an hour that clocks repeat, unless `key_columns` repeat by day as well."""
    is_repeated = pd.Series(False, bills.index)
    if SECOND_OF_DAY_COLUMN not in bills:
        return is_repeated
    seconds = bills[SECOND_OF_DAY_COLUMN]
    is_night = (
        seconds.notna()
        & ~seconds.between(*_DAYTIME_SECONDS, inclusive="neither")
        & (seconds <= SECONDS_PER_DAY)
    )
    is_duplicated_day = (
        (bills.duplicated(key_columns) & ~is_night)
        .groupby([bills["customer"], bills["period_end"]])
        .transform("any")
    )
    candidates = bills[is_night & ~is_duplicated_day]
    labels = candidates["period_end"] + pd.to_timedelta(candidates[SECOND_OF_DAY_COLUMN], "s")
    repeated_labels = [label for label in labels.unique() if is_repeated_time(label.to_pydatetime())]
    return labels.isin(repeated_labels).reindex(bills.index, fill_value=False)


def _mark_reversed_bills(
    bills: pd.DataFrame, period_columns: list[str]
) -> tuple[pd.Series[bool], pd.Series[bool]]:
    """Mark the pairs of a bill and its exact negative, and separately all bills with such an amount."""
    if not bills[IS_CREDIT_COLUMN].any():
        return bills[IS_CREDIT_COLUMN], bills[IS_CREDIT_COLUMN]
    # A bill that is marked as cancelled is the first to be matched.
    ranked = bills.assign(
        **{"#absolute_energy": bills[ENERGY_COLUMN].abs(), "#valid": ~mark_cancelled_bills(bills)}
    )
    ranked = ranked.sort_values("#valid", kind="stable")
    ranked["#pair_index"] = ranked.groupby([*period_columns, ENERGY_COLUMN], dropna=False).cumcount()
    ranked["#paired"] = ranked.duplicated([*period_columns, "#absolute_energy", "#pair_index"], keep=False)
    has_reversed_amount = ranked.groupby([*period_columns, "#absolute_energy"], dropna=False)[
        "#paired"
    ].transform("any")
    return ranked["#paired"].reindex(bills.index), has_reversed_amount.reindex(bills.index)


def _mark_superseded_bills(
    bills: pd.DataFrame, period_columns: list[str], policy: DuplicatePolicy, import_log: ImportLog
) -> pd.Series[bool]:
    """Mark the `bills` for which another of the same meter and period has priority.

    Priority goes to the bill marked as reissued, then the later issue, then a real reading, and then the
    larger amount, since too low a value could put an honest customer under suspicion.
    """
    key_columns = [*period_columns, "index_start"] if "index_start" in bills else period_columns
    conflicting_bills = bills[~bills[IS_CREDIT_COLUMN] & ~mark_repeated_dst_hour(bills, period_columns)]
    if IS_SUPPLEMENTARY_COLUMN in bills:
        conflicting_bills = conflicting_bills[~conflicting_bills[IS_SUPPLEMENTARY_COLUMN]]
    conflicting_bills = conflicting_bills[conflicting_bills.duplicated(key_columns, keep=False)]
    if conflicting_bills.empty:
        return pd.Series(False, bills.index)
    priorities = pd.DataFrame({"not reversed": ~conflicting_bills[IS_REVERSED_COLUMN]})
    for name in bills.columns.intersection(["bill_status", BILL_TYPE_COLUMN]):
        priorities[name] = conflicting_bills[name] == "reissued"
    if "issue_date" in bills:
        priorities["issued"] = conflicting_bills["issue_date"]
    if "estimated" in bills:
        priorities["real"] = ~conflicting_bills["estimated"]
    if policy.same_period is None and BILL_TYPE_COLUMN in bills:
        _check_bill_types(conflicting_bills, key_columns)
    if policy.same_period is None and "index_start" not in bills and REVISION_COLUMN not in bills:
        # Different amounts of equal priority on most of a customer's days are unnamed parallel meters.
        tied_groups = conflicting_bills.groupby(
            [*(conflicting_bills[name] for name in key_columns), *(priorities[name] for name in priorities)],
            dropna=False,
        )
        differing_counts = tied_groups[ENERGY_COLUMN].nunique().gt(1).groupby(level=0).sum()
        billed_day_counts = conflicting_bills.groupby("customer")[BILLED_DAY_COUNT_COLUMN].first()
        is_parallel = (differing_counts > 1) & (
            differing_counts > _MIN_PARALLEL_DAY_SHARE * billed_day_counts
        )
        has_parallel_meters = conflicting_bills["customer"].isin(differing_counts.index[is_parallel])
        if has_parallel_meters.any():
            _check_parallel_labels(conflicting_bills[has_parallel_meters], key_columns, policy)
            _check_parallel_files(conflicting_bills[has_parallel_meters], key_columns, import_log)
        priorities = priorities[~has_parallel_meters]
    priorities[ENERGY_COLUMN] = conflicting_bills[ENERGY_COLUMN].reindex(priorities.index)
    ranked = conflicting_bills.loc[
        priorities.sort_values(list(priorities.columns), na_position="first", kind="stable").index
    ]
    return ranked.duplicated(key_columns, keep="last").reindex(bills.index, fill_value=False)


def _check_bill_types(bills: pd.DataFrame, key_columns: list[str]) -> None:
    """Raise `InputError` if `bills` of one period differ in a type that may either add or replace."""
    bills = bills[bills[BILL_TYPE_COLUMN] != "reissued"]
    is_mixed = bills.groupby(key_columns, dropna=False)[BILL_TYPE_COLUMN].transform("nunique") > 1
    if values := sorted(set(bills[BILL_TYPE_COLUMN][is_mixed].dropna())):
        raise InputError(
            Message(
                "import.unknown-bill-types",
                "Bills of the types {values} share a period. Say which add to the normal bill, and which "
                "replace it.",
                values=[f"`{value}`" for value in values],
            ),
            format_column_map_hint(
                "values.bill_status",
                f"# assign all but the normal one of {format_toml_value(values)}",
                "supplementary = []",
                "reissued = []",
                "cancelled = []",
            ),
        )


def _check_parallel_labels(bills: pd.DataFrame, key_columns: list[str], policy: DuplicatePolicy) -> None:
    """Raise `InputError` if unknown labels tell apart `bills` that would be added as parallel meters."""
    if IS_POWER_COLUMN in bills and (bills[IS_POWER_COLUMN] == 1).any():
        raise InputError(
            Message(
                "import.repeated-power-times",
                "The bills give several powers for one customer and time, which may be of several meters "
                "or of shorter intervals. Export each row's meter and exact time.",
            )
        )
    code_columns = [
        name for name in bills.select_dtypes("number") if matches_pattern(str(name), "headers", "channel")
    ]
    label_columns = [
        name for name in list_label_columns(bills) if not matches_pattern(name, "headers", "descriptive")
    ]
    for name in sorted({*label_columns, *map(str, code_columns)} - {*key_columns, *policy.selected_columns}):
        is_distinctive = ~bills.duplicated([*key_columns, name]).groupby(bills["customer"]).transform("any")
        has_few_labels = bills.groupby("customer")[name].transform("nunique").between(2, _MAX_CHANNEL_COUNT)
        labels = sorted(map(format_cell, bills[name][is_distinctive & has_few_labels].dropna().unique()))
        words = [
            label for label in labels if classify_label(label) or not re.search(_SERIAL_NUMBER_PATTERN, label)
        ]
        if not (all(map(classify_label, words)) and are_labels_additive(words)):
            raise create_unknown_labels_error(name, labels)


def _check_parallel_files(bills: pd.DataFrame, key_columns: list[str], import_log: ImportLog) -> None:
    """Raise `InputError` if only their files tell apart a customer's `bills` that would be added."""
    bills = bills.assign(**{_SOURCE_COLUMN: bills[ROW_ID_COLUMN] // SOURCE_ID_STRIDE})
    shares_file = bills.duplicated([*key_columns, _SOURCE_COLUMN]).groupby(bills["customer"]).transform("any")
    if not shares_file.all():
        sources = bills[~shares_file].groupby(key_columns, dropna=False)[_SOURCE_COLUMN].unique().iloc[0]
        raise InputError(
            Message(
                "import.parallel-files",
                "The files {sources} give different energy for the same customer and dates. Say whether they "
                "are different services, different meters, or versions of the same bills.",
                sources=[import_log.entries[index].name for index in sorted(sources)],
            ),
            format_column_map_hint(
                "file_name",
                'service = "{}"',
                "[values.service]",
                'gas = ["..."]  # the names of those files, without the suffix; or water',
                'otherwise = "electricity"',
                "# or, if all are electricity, only:",
                "# [format]",
                '# same_period = "add"  # for different meters; or "replace"',
            ),
        )
