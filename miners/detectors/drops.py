"""Detectors of a lasting drop in consumption, which `change_points` finds and measures."""

from midas_es.common.arrays import FloatArray
from midas_es.common.messages import Message
from midas_es.engine.evaluation.dates import DAYS_PER_MONTH
from midas_es.engine.symbols import DataType
from midas_es.miners.detectors.change_points import get_step_drop
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.registry import detector


@detector(
    Message(
        "detector.step-drop",
        "The clearest lasting fall in the last 36 months: 1 - use_after_drop / use_before_drop.",
    ),
    "share",
    has_read_variant=True,
)
def step_drop(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the size of the drop in `energy`, which may be too small to have a date."""
    return get_step_drop(facts, energy).size


@detector(
    Message(
        "detector.step-drop-held",
        "The part of step_drop that also holds in the last six months, and against the same months.",
    ),
    "share",
)
def step_drop_held(facts: PointInTimeFacts) -> FloatArray:
    """Return the sustained size of a dated drop."""
    return get_step_drop(facts).sustained_size


@detector(
    Message("detector.drop-date", "The month in which a step_drop of 20% or more began."),
    data_type=DataType.DATE,
    has_read_variant=True,
)
def drop_date(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the first day of the month in which `energy` dropped."""
    return get_step_drop(facts, energy).date


@detector(
    Message("detector.months-since-drop", "From drop_date to the day."), "months", has_read_variant=True
)
def months_since_drop(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the months from the drop in `energy` to the as-of day."""
    elapsed_days: FloatArray = facts.days - get_step_drop(facts, energy).date
    return elapsed_days / DAYS_PER_MONTH


@detector(
    Message(
        "detector.use-before-drop",
        "Daily use that the year before drop_date would give for the months since.",
    ),
    "kWh a day",
)
def use_before_drop(facts: PointInTimeFacts) -> FloatArray:
    """Return the mean of the baseline of a dated drop."""
    return get_step_drop(facts).expected_daily_kwh


@detector(
    Message(
        "detector.use-after-drop", "Daily use since drop_date, without a lone bill far above its neighbours."
    ),
    "kWh a day",
)
def use_after_drop(facts: PointInTimeFacts) -> FloatArray:
    """Return the mean consumption since a dated drop."""
    return get_step_drop(facts).actual_daily_kwh


@detector(
    Message(
        "detector.peer-drop",
        "How far the peers' use fell over the months since drop_date, against the year before it.",
    ),
    "share",
)
def peer_drop(facts: PointInTimeFacts) -> FloatArray:
    """Return the drop of the peers' median over the months of a dated drop."""
    return get_step_drop(facts).peer_drop_size


@detector(
    Message(
        "detector.drop-season-checked",
        "Share of the time since drop_date that could be compared with the same months before it.",
    ),
    "share",
)
def drop_season_checked(facts: PointInTimeFacts) -> FloatArray:
    """Return the share of the days since a dated drop that lie in paired months."""
    return get_step_drop(facts).season_checked_share


@detector(
    Message(
        "detector.drop-clarity",
        "The fall since drop_date, as a multiple of the customer's usual ups and downs.",
    )
)
def drop_clarity(facts: PointInTimeFacts) -> FloatArray:
    """Return the signal-to-noise ratio of a dated drop."""
    return get_step_drop(facts).signal_to_noise_ratio
