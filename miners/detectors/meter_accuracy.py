"""The results of the transformer regression as facts. They need interval readings in --transformers."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.registry import detector
from midas_es.schema.intervals import INTERVALS_TABLE

# Of `RegionStatistics.meter_fits`. `first_day` is NaN unless the factor holds only from then on.
FIT_COLUMNS = ("factor", "error", "daily_kwh", "first_day")
_REQUIRED_COLUMNS = (INTERVALS_TABLE, "transformer_id")
_ERROR_MULTIPLE = 4  # A region has many customers, so a bound must rarely fail by chance.
_MIN_FED_FACTOR = 0.5  # A customer with a lower factor is not fed by the transformer.
_MAX_RELATIVE_ERROR = 0.25


def _find_subject_fits(facts: PointInTimeFacts) -> FloatArray:
    """Return a row for each of `FIT_COLUMNS`, with the values of the subjects of `facts`."""
    if (fits := facts.region_statistics.meter_fits) is None:
        return np.full(len(FIT_COLUMNS), np.nan)
    return fits.reindex(pd.MultiIndex.from_arrays([facts.customer_ids, facts.days])).to_numpy(float).T


def get_first_fitted_days(facts: PointInTimeFacts) -> FloatArray:
    """Return the day from which `recorded_share` holds for the subjects of `facts` where it changed."""
    return np.asarray(facts.get_cached(_find_subject_fits)[-1])


@detector(
    Message(
        "fact.recorded-share",
        "Share of its load that the meter records, by the transformer's curve. Needs --transformers.",
    ),
    required_columns=_REQUIRED_COLUMNS,
)
def recorded_share(facts: PointInTimeFacts) -> FloatArray:
    """Compute the share that the meter of each subject of `facts` records, where the fit determines it."""
    factors, errors, *_ = facts.get_cached(_find_subject_fits)
    is_determined = (factors > _MIN_FED_FACTOR) & (errors <= _MAX_RELATIVE_ERROR * factors)
    return np.asarray(np.where(is_determined, 1 / factors, np.nan))


@detector(
    Message("fact.recorded-share-limit", "The most that recorded_share can be, at four standard errors."),
    required_columns=_REQUIRED_COLUMNS,
)
def recorded_share_limit(facts: PointInTimeFacts) -> FloatArray:
    """Compute the upper confidence limit of `recorded_share` for each subject of `facts`."""
    factors, errors, *_ = facts.get_cached(_find_subject_fits)
    lowest_factors = factors - _ERROR_MULTIPLE * errors
    return np.asarray(np.where(lowest_factors > _MIN_FED_FACTOR, 1 / lowest_factors, np.nan))


@detector(
    Message("fact.unrecorded-daily-kwh", "The energy that the meter misses, by recorded_share."),
    "kWh a day",
    required_columns=_REQUIRED_COLUMNS,
)
def unrecorded_daily_kwh(facts: PointInTimeFacts) -> FloatArray:
    """Compute the daily energy that the meter of each subject of `facts` missed in the fitted days."""
    _, _, daily_kwh, _ = facts.get_cached(_find_subject_fits)
    return np.asarray(daily_kwh * np.maximum(1 / facts.get_numeric_fact("recorded_share") - 1, 0))


@detector(
    Message("fact.off-transformer", "The customer's load does not show in its transformer's curve."),
    data_type=DataType.YES_NO,
    required_columns=_REQUIRED_COLUMNS,
)
def off_transformer(facts: PointInTimeFacts) -> Array:
    """Determine whether each subject of `facts` is on record under a transformer that does not feed it."""
    factors, errors, *_ = facts.get_cached(_find_subject_fits)
    is_off = factors + _ERROR_MULTIPLE * errors < _MIN_FED_FACTOR
    return vectors.encode_boolean(is_off, is_off | (factors - _ERROR_MULTIPLE * errors > _MIN_FED_FACTOR))
