"""The passes that bring the curves of each transformer's customers together, and fit its regression."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
lazy from threadpoolctl import threadpool_limits

from midas_es.common.arrays import Array, FloatArray, IntArray, mark_run_starts
from midas_es.common.dates import HOURS_PER_DAY
from midas_es.engine.evaluation.values import StringVector
from midas_es.miners.detectors.imbalance_regression import fit_current_factors
from midas_es.miners.detectors.meter_accuracy import FIT_COLUMNS
from midas_es.miners.facts.curve_history import MAX_CURVE_AGE_DAYS, YEAR_DAYS
from midas_es.miners.facts.daily_curves import DailyCurves
from midas_es.miners.facts.partition import Partition
from midas_es.pipeline.context import SubjectSelector
from midas_es.pipeline.partition_store import PartitionStore
from midas_es.schema.tables import DATASET_KEY_COLUMN

MAX_CUSTOMER_DAYS_PER_PASS = 10_000_000  # about 1 GiB of hours
_HOURLY_WINDOW_DAYS = 56
_MIN_HOURLY_CUSTOMER_SHARE = 0.8  # With fewer, the fit is on a year of days.

type _FitRow = tuple[str, *tuple[float, ...]]  # the customer id, the as-of day and FIT_COLUMNS


@dataclass(frozen=True)
class _Curve:
    """The net energy of a customer or transformer on its measured `days`."""

    days: FloatArray
    voided_on: FloatArray
    daily_kwh: FloatArray
    hourly_kw: Array  # of the last `len(hourly_kw)` of `days`

    def build_series(self, end_day: float, as_of_day: float, is_hourly: bool) -> FloatArray:
        """Return the hours or days of the window before `end_day`, as known before `as_of_day`."""
        values = self.hourly_kw if is_hourly else self.daily_kwh[:, None]
        series = np.full((_HOURLY_WINDOW_DAYS if is_hourly else YEAR_DAYS, values.shape[1]), np.nan)
        rows = slice(len(self.days) - len(values), None)
        offsets = (self.days[rows] - end_day).astype(int)
        is_known = (offsets < 0) & (offsets >= -len(series)) & (self.voided_on[rows] >= as_of_day)
        series[offsets[is_known]] = values[is_known]
        return series.ravel()


def _extract_curve(curves: DailyCurves, rows: IntArray, first_hourly_day: float) -> _Curve:
    hourly_rows = rows[curves.dates[rows] >= first_hourly_day]
    has_hours = curves.has_hours[hourly_rows].any()
    return _Curve(
        curves.dates[rows],
        curves.voided_on[rows],
        curves.kwh[rows] - curves.export_kwh[rows],
        curves.hourly_net_kw[hourly_rows].astype(np.float32) if has_hours else np.zeros((0, HOURS_PER_DAY)),
    )


def _find_transformers(
    partition: Partition, metered_ids: StringVector, customer_indices: IntArray, days: Array
) -> IntArray:
    """Return the row in `metered_ids` of the transformer of `customer_indices` on `days`, or -1."""
    if isinstance(column := partition.get_attribute("transformer_id"), StringVector):
        rows = customer_indices
    elif isinstance(column := partition.bills.get_column("transformer_id"), StringVector) and len(
        column.codes
    ):
        first_rows = partition.bills.find_first_rows(customer_indices, -np.inf)
        rows = np.maximum(partition.bills.find_first_rows(customer_indices, days) - 1, first_rows)
        rows = rows.clip(max=len(column.codes) - 1)
        rows = np.where(partition.bills.customer_indices[rows] == customer_indices, rows, -1)
    else:
        return np.full(len(customer_indices), -1)
    codes = np.append(column.translate_codes(metered_ids).astype(np.int64), -1)[rows]
    indices = metered_ids.codes.argsort(kind="stable")[codes.clip(0)]
    indices[codes < 0] = -1
    return np.asarray(indices)


def _collect_requests(
    metered_ids: StringVector, selectors: Sequence[SubjectSelector], default_day: float, partition: Partition
) -> Counter[tuple[int, float]]:
    """Count the subjects of `selectors` in `partition` by transformer and as-of day."""
    requests = Counter[tuple[int, float]]()
    for selector in dict.fromkeys(selectors):
        customer_indices, days = selector(partition, default_day)
        transformers = _find_transformers(partition, metered_ids, customer_indices, days)
        requests.update(
            zip(transformers[transformers >= 0].tolist(), days[transformers >= 0].tolist(), strict=True)
        )
    return requests


def _collect_curves(
    metered_ids: StringVector, first_end_days: FloatArray, partition: Partition
) -> list[tuple[int, str, _Curve]]:
    """Return the transformer, id and curve of the customers whose transformer has `first_end_days`."""
    curves = partition.daily_curves
    assert curves
    transformers = _find_transformers(partition, metered_ids, curves.customer_indices, curves.dates)
    end_days = np.append(first_end_days, np.nan)[transformers]
    rows = np.flatnonzero(curves.dates >= end_days - YEAR_DAYS)
    rows = rows[np.argsort(transformers[rows], kind="stable")]
    run_starts = np.flatnonzero(mark_run_starts(transformers[rows], curves.customer_indices[rows]))
    customer_ids = partition.dataset.customers[DATASET_KEY_COLUMN].to_numpy()
    return [
        (
            int(transformers[run[0]]),
            customer_ids[curves.customer_indices[run[0]]],
            _extract_curve(curves, run, end_days[run[0]] - _HOURLY_WINDOW_DAYS),
        )
        for run in np.split(rows, run_starts)[1:]
    ]


def _fit_transformer(
    fed: _Curve, customers: Mapping[str, _Curve], end_day: float, as_of_day: float
) -> Iterator[_FitRow]:
    """Yield the id, `as_of_day` and `FIT_COLUMNS` of the `customers`, on the window before `end_day`."""
    customer_ids = sorted(customers)

    def build_matrix(is_hourly: bool) -> FloatArray:
        curves = [fed, *(customers[customer_id] for customer_id in customer_ids)]
        return np.column_stack([curve.build_series(end_day, as_of_day, is_hourly) for curve in curves])

    hours, days = build_matrix(True), build_matrix(False)
    has_hours, has_days = np.isfinite(hours).any(0), np.isfinite(days[-_HOURLY_WINDOW_DAYS:]).any(0)
    is_hourly = bool(has_hours[0] and has_hours[1:].sum() >= _MIN_HOURLY_CUSTOMER_SHARE * has_days[1:].sum())
    matrix = hours if is_hourly else days
    if (result := fit_current_factors(matrix[:, 0], matrix[:, 1:], is_hourly)) is None:
        return
    (fit, has_changed), rows_per_day = result, HOURS_PER_DAY if is_hourly else 1
    recent_loads = matrix[len(matrix) // 2 :, 1:]
    first_days = np.where(has_changed, end_day - len(recent_loads) / rows_per_day, np.nan)
    for index in np.flatnonzero(np.isfinite(fit.factors) & np.isfinite(recent_loads).any(0)):
        daily_kwh = np.nanmean(recent_loads[:, index]) * rows_per_day
        yield (
            customer_ids[index],
            as_of_day,
            fit.factors[index],
            fit.errors[index],
            daily_kwh,
            first_days[index],
        )


def fit_region_meters(
    store: PartitionStore, transformers: Partition, selectors: Sequence[SubjectSelector], default_day: float
) -> pd.DataFrame | None:
    """Fit the `transformers` on the as-of days of the subjects that `selectors` pick from `store`.

    Return `FIT_COLUMNS` by customer id and day, or None if nothing could be fitted. `default_day` is the
    as-of day of a customer without one.
    """
    metered_ids, fed_curves = transformers.get_attribute(DATASET_KEY_COLUMN), transformers.daily_curves
    assert isinstance(metered_ids, StringVector) and fed_curves
    requests = Counter[tuple[int, float]]()
    for partition_requests in store.map_partitions(
        partial(_collect_requests, metered_ids, selectors, default_day)
    ):
        requests.update(partition_requests)
    if not requests:
        return None
    pairs = pd.DataFrame(
        sorted((*key, count) for key, count in requests.items()), columns=["transformer", "day", "subjects"]
    )
    days = pairs["day"].to_numpy()
    rows, segments = fed_curves.select_measured_rows(
        pairs["transformer"].to_numpy(), days - MAX_CURVE_AGE_DAYS, days
    )
    pairs["end_day"] = segments.reduce_values(np.maximum, fed_curves.dates[rows]) + 1
    pairs = pairs.dropna()
    plan = pairs.groupby("transformer").agg(first_day=("end_day", "min"), subjects=("subjects", "sum"))
    customer_days = plan["subjects"] * (default_day - plan["first_day"] + 2 * _HOURLY_WINDOW_DAYS).clip(1)
    fits: list[_FitRow] = []
    for _, batch in plan.groupby(customer_days.cumsum() // MAX_CUSTOMER_DAYS_PER_PASS):
        first_end_days = batch["first_day"].reindex(range(transformers.customer_count)).to_numpy()
        customers: dict[int, dict[str, _Curve]] = defaultdict(dict)
        task = partial(_collect_curves, metered_ids, first_end_days)
        for transformer, customer_id, curve in chain.from_iterable(store.map_partitions(task)):
            customers[transformer][customer_id] = curve
        with threadpool_limits(1):  # The matrices are small, and threads would change the rounding.
            for transformer, day, _, end_day in pairs[pairs["transformer"].isin(customers)].itertuples(False):
                fed_rows = np.arange(
                    *fed_curves.find_first_rows(np.array(transformer), end_day - np.array([YEAR_DAYS, 0]))
                )
                fed = _extract_curve(fed_curves, fed_rows, end_day - _HOURLY_WINDOW_DAYS)
                fits += _fit_transformer(fed, customers[transformer], end_day, day)
    if not fits:
        return None
    table = pd.DataFrame(fits, columns=["customer_id", "day", *FIT_COLUMNS]).sort_values(
        "error", kind="stable"
    )
    # A customer that moved to another transformer within the window may have a fit on each.
    return table.drop_duplicates(["customer_id", "day"]).set_index(["customer_id", "day"])
