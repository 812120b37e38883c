"""Finds the customer that a meter served on a date, for rows that name only the meter."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray
from midas_es.common.dates import SECONDS_PER_DAY
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.identifiers import normalize_ids
from midas_es.ingestion.import_log import ROW_ID_COLUMN, SECOND_OF_DAY_COLUMN, ImportLog

# A span is the time for which a meter served a customer, in day numbers.
# `first_bill_day` is the end of its first bill.
_KEY_COLUMNS = ["meter", "customer_id"]
_SPAN_AGGREGATES = {"first_day": "min", "first_bill_day": "min", "last_day": "max"}
_MAX_SPANS_PER_METER = 50
_METERS_AS_CUSTOMERS_WARNING = Message(
    "import.meters-as-customers",
    "The PRIME reports name only meters, so each meter counts as a customer. "
    "To name the supplies, add a file of customers with `customer_id` and `meter_id`.",
)


def _get_day_numbers(rows: pd.DataFrame, name: str) -> FloatArray:
    if name not in rows:
        return np.full(len(rows), np.nan)
    return np.where(rows[name].isna(), np.nan, rows[name].to_numpy("M8[s]").view(np.int64) // SECONDS_PER_DAY)


def _normalize_meter_ids(rows: pd.DataFrame) -> pd.Index[str]:
    return normalize_ids(pd.Index(rows["meter_id"], dtype="str"))


def _collect_spans(batches: Iterable[pd.DataFrame], start_column: str, end_column: str) -> pd.DataFrame:
    """Return a row per meter and customer in `batches`, from `start_column` to `end_column`."""
    empty_spans = pd.DataFrame(columns=[*_KEY_COLUMNS, *_SPAN_AGGREGATES])
    spans = [empty_spans.astype(dict.fromkeys(_KEY_COLUMNS, "str") | dict.fromkeys(_SPAN_AGGREGATES, float))]
    for rows in (rows for rows in batches if "meter_id" in rows):
        end_days = _get_day_numbers(rows, end_column)
        periods = rows[["meter_id", "customer_id"]].assign(
            first_day=_get_day_numbers(rows, start_column), first_bill_day=end_days, last_day=end_days
        )
        periods = periods.groupby(["meter_id", "customer_id"], as_index=False).agg(_SPAN_AGGREGATES)
        spans.append(periods.assign(meter=_normalize_meter_ids(periods)).astype({"customer_id": "str"}))
    return pd.concat(spans).groupby(_KEY_COLUMNS, as_index=False).agg(_SPAN_AGGREGATES)


def _extend_spans(spans: pd.DataFrame) -> pd.DataFrame:
    """Add `earliest_day` and `latest_day`: how far each of `spans` may reach beyond its records.

    Only a meter's first span reaches back, to the customer's previous meter. Only its last span reaches
    forward, to the first bill of the customer's next meter, since the change may fall within that bill.
    """
    pairs = spans.reset_index(names="span").merge(spans, on="customer_id", suffixes=("", "_other"))
    previous_days = pairs["last_day_other"].where(pairs["last_day_other"] < pairs["first_bill_day"])
    next_days = pairs["first_bill_day_other"].where(pairs["first_bill_day_other"] > pairs["last_day"])
    earliest_days = previous_days.groupby(pairs["span"]).max().fillna(-np.inf) + 1
    latest_days = next_days.groupby(pairs["span"]).min().fillna(np.inf)
    meters = spans.groupby("meter")
    is_first = spans["first_day"] == meters["first_day"].transform("min")
    is_last = spans["last_day"] == meters["last_day"].transform("max")
    return spans.assign(
        earliest_day=earliest_days.where(is_first, spans["first_day"]),
        latest_day=latest_days.where(is_last, spans["last_day"]),
    )


def build_meter_spans(bills: Iterable[pd.DataFrame], customers: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the spans that the batches of `bills` show, and those that only `customers` show."""
    billed = _collect_spans(bills, "period_start", "period_end").dropna(subset="last_day")
    billed["first_day"] = np.fmin(billed["first_day"], billed["first_bill_day"])
    listed = _collect_spans(customers, "contract_start", "contract_end")
    listed = listed[~listed.set_index(_KEY_COLUMNS).index.isin(billed.set_index(_KEY_COLUMNS).index)]
    # The customers name each supply's present meter, which follows the bills of any earlier owner.
    last_billed_days = billed.groupby("meter")["last_day"].max().reindex(listed["meter"]).to_numpy()
    listed["first_day"] = listed["first_day"].fillna(-np.inf).clip(lower=last_billed_days + 1)
    listed = listed.assign(first_bill_day=np.nan, last_day=listed["last_day"].fillna(np.inf))
    return _extend_spans(pd.concat([billed, listed], ignore_index=True))


class MeterAssignments:
    """A lookup of customers by meter and date. It calls `read_spans` only if some row lacks its customer."""

    def __init__(self, read_spans: Callable[[], pd.DataFrame], import_log: ImportLog) -> None:
        self._read_spans = read_spans
        self._import_log = import_log
        self._has_meters_as_customers = False

    @cached_property
    def _spans(self) -> pd.DataFrame:
        return self._read_spans()

    def _find_customer_ids(self, rows: pd.DataFrame, table: str) -> pd.Series[str]:
        """Return the only customer of the meter of each of `rows` on its date, or a missing value."""
        days = _get_day_numbers(rows, "period_end" if table == "bills" else "date")
        if table == "bills" and SECOND_OF_DAY_COLUMN in rows:
            days -= (
                rows[SECOND_OF_DAY_COLUMN].to_numpy() == 0
            )  # An hour that ends at midnight is the day before's.
        keys = pd.DataFrame({"meter": _normalize_meter_ids(rows), "day": days})
        distinct_keys = keys.drop_duplicates()
        # A placeholder that many customers share would multiply the rows, and identifies nobody.
        spans = self._spans[self._spans.groupby("meter")["meter"].transform("size") <= _MAX_SPANS_PER_METER]
        matches = distinct_keys.merge(spans, on="meter")
        is_recorded = matches["day"].between(matches["first_day"], matches["last_day"])
        is_possible = matches["day"].between(matches["earliest_day"], matches["latest_day"])
        has_record = is_recorded.groupby([matches["meter"], matches["day"]]).transform("any")
        matches = matches[is_recorded | (is_possible & ~has_record.astype(bool))]
        matches = matches.drop_duplicates(["meter", "day"], keep=False)
        return keys.merge(matches, "left", ["meter", "day"])["customer_id"].set_axis(rows.index)

    def fill_customer_ids(self, rows: pd.DataFrame, table: str) -> pd.DataFrame:
        """Return the `rows` of `table` with a `customer_id` each, and reject those whose meter has none.

        Raises:
            InputError: Neither the bills nor the customers name any meter.
        """
        if not (lacks_id := rows["customer_id"].isna()).any():
            return rows
        if not self._spans.empty:
            found_ids = self._find_customer_ids(rows[lacks_id], table)
        elif table == "bills" or self._has_meters_as_customers:
            self._has_meters_as_customers = True
            self._import_log.add_warning(_METERS_AS_CUSTOMERS_WARNING)
            found_ids = rows["meter_id"].astype("str")
        else:
            source, _ = self._import_log.get_row_location(rows[ROW_ID_COLUMN][lacks_id].min())
            raise InputError(
                Message(
                    "import.no-meter-assignments",
                    "{source} names meters, but neither the bills nor the customers have a `meter_id`. "
                    "Add that column to one of them, or `customer_id` to {source}.",
                    source=source,
                )
            )
        customer_ids = rows["customer_id"].astype("str").fillna(found_ids)
        self._import_log.reject_rows(rows[customer_ids.isna()], reasons.UNASSIGNED_METER)
        return rows.assign(customer_id=customer_ids.astype("category"))[customer_ids.notna()]
