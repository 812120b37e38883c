"""Derives a region's anomaly episodes and unit changes from daily counts, and describes them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.engine.evaluation.values import convert_to_date
from midas_es.ingestion.cleaning.anomaly_episodes import (
    UNIT_EXPONENTS,
    AnomalyEpisode,
    AnomalyType,
    DailyCounts,
    find_episodes,
)

UNIT_SCALE_FACTOR = 1000.0
TYPICAL_DAILY_KWH = 30  # Of two units, kWh is the one that puts the daily use nearer to this.
# The binary exponent of a bill's daily use: an integer, so that its sums are exact.
MAGNITUDE_COLUMN = "magnitude"
UNIT_STEP_COUNT_COLUMN = "stepped"  # Counts the bills with a unit step, over which the magnitude is summed.
_MAGNITUDE_BIAS = 0.5  # The mean difference between a binary exponent and the base-2 logarithm.
_MAX_LISTED_PERIOD_COUNT = 3
_NOTICES_BY_ANOMALY: Mapping[AnomalyType, Callable[[Message | list[Message]], Message]] = {
    AnomalyType.ESTIMATED: lambda periods: Message(
        "import.region-estimated",
        "Most of the region's bills of {periods} are estimates. Those bills are taken as "
        "months without a reading, and count against nobody.",
        periods=periods,
    ),
    AnomalyType.ZERO: lambda periods: Message(
        "import.region-zero",
        "Most of the region's bills of {periods} are for 0 kWh. Those bills are taken as "
        "months without a reading, and count against nobody.",
        periods=periods,
    ),
    AnomalyType.REPEATED: lambda periods: Message(
        "import.region-repeated",
        "Most of the region's bills of {periods} repeat the bill before. Those bills are "
        "taken as months without a reading, and count against nobody.",
        periods=periods,
    ),
    AnomalyType.INDEX_MISMATCH: lambda periods: Message(
        "import.region-index-mismatch",
        "Most of the region's bills of {periods} have indexes that do not fit their energy or"
        " the bill before. Those indexes are not used. Check their unit, and the multipliers.",
        periods=periods,
    ),
    AnomalyType.READ_MISMATCH: lambda periods: Message(
        "import.region-read-mismatch",
        "Most of the region's bills of {periods} are for less than their kwh_read, which is "
        "not used. Check that column's unit.",
        periods=periods,
    ),
    AnomalyType.REACTIVE_MISMATCH: lambda periods: Message(
        "import.region-reactive-mismatch",
        "Most of the region's bills of {periods} have far more kvarh than kWh. That kvarh is "
        "not used. Check its unit.",
        periods=periods,
    ),
    AnomalyType.ROUNDED: lambda periods: Message(
        "import.region-rounded",
        "Most of the region's bills of {periods} are round figures. That counts against nobody.",
        periods=periods,
    ),
    AnomalyType.LOW_PEAK: lambda periods: Message(
        "import.region-low-peak",
        "Most of the region's bills of {periods} have far less in the peak zone than a year "
        "before. That counts against nobody.",
        periods=periods,
    ),
}


@dataclass(frozen=True)
class UnitChanges:
    """The days on which the region's energy unit changed, and the units between them."""

    days: tuple[int, ...]  # a bill that ends on or after such a day is in the next unit
    exponents: tuple[int, ...]  # the energy before, between and after `days` is 1000 ** exponent times kWh


@dataclass(frozen=True)
class RegionAnomalies:
    """The anomaly episodes and unit changes of a whole region."""

    episodes: tuple[AnomalyEpisode, ...]
    unit_changes: UnitChanges

    def describe_episodes(self) -> Iterator[Message]:
        """Yield a notice for each anomaly and each change of unit."""
        for anomaly, create_notice in _NOTICES_BY_ANOMALY.items():
            if matching_episodes := [episode for episode in self.episodes if episode.anomaly == anomaly]:
                periods = [
                    format_month_range(episode.first_day, episode.last_day) for episode in matching_episodes
                ]
                periods = list(dict.fromkeys(periods))
                listed_periods = periods[-_MAX_LISTED_PERIOD_COUNT:]
                earlier_count = len(periods) - len(listed_periods)
                yield create_notice(
                    PluralMessage(
                        "import.earlier-periods",
                        "{periods} and {count:,} earlier period",
                        "{periods} and {count:,} earlier periods",
                        count=earlier_count,
                        periods=listed_periods,
                    )
                    if earlier_count > 0
                    else listed_periods
                )
        for day, (old_exponent, new_exponent) in zip(
            self.unit_changes.days, pairwise(self.unit_changes.exponents), strict=True
        ):
            month, unit = format_month_range(day, day), "Wh" if (old_exponent or new_exponent) > 0 else "MWh"
            step = (
                Message(
                    "import.unit-step-larger",
                    "In {month} many of the region's bills became a thousand times larger.",
                    month=month,
                )
                if new_exponent > old_exponent
                else Message(
                    "import.unit-step-smaller",
                    "In {month} many of the region's bills became a thousand times smaller.",
                    month=month,
                )
            )
            correction = (
                Message(
                    "import.unit-before-step",
                    "That is taken as a change of unit, and those customers' bills before that month as "
                    "{unit}. Check the export.",
                    unit=unit,
                )
                if old_exponent
                else Message(
                    "import.unit-from-step",
                    "That is taken as a change of unit, and those customers' bills from that month as "
                    "{unit}. Check the export.",
                    unit=unit,
                )
            )
            yield MessageSequence(step, correction)


def format_month_range(first_day: float, last_day: float) -> Message:
    """Return a month, or a range of months, in words."""
    first, last = (convert_to_date(day).replace(day=1) for day in (first_day, last_day))
    if first == last:
        return Message("import.month", "{month:%B %Y}", month=first)
    return Message("import.month-range", "{first:%B %Y} to {last:%B %Y}", first=first, last=last)


def detect_region_anomalies(counts: DailyCounts) -> RegionAnomalies:
    """Return the episodes and unit changes in the `counts` of a whole region."""
    episodes = find_episodes(counts)
    steps = sorted(
        (episode.peak_day, UNIT_EXPONENTS[episode.anomaly])
        for episode in episodes
        if episode.anomaly in UNIT_EXPONENTS
    )
    days, exponents = tuple(day for day, _ in steps), np.cumsum([0, *(step for _, step in steps)])
    if steps:
        unit_steps = counts.table.loc[days[0]]
        mean_magnitude = unit_steps[MAGNITUDE_COLUMN] / unit_steps[UNIT_STEP_COUNT_COLUMN] - _MAGNITUDE_BIAS
        first_magnitude = mean_magnitude - exponents[1] * np.log2(UNIT_SCALE_FACTOR)
        offset = round((first_magnitude - np.log2(TYPICAL_DAILY_KWH)) / np.log2(UNIT_SCALE_FACTOR))
        exponents += np.clip(offset, -exponents.max(), -exponents.min())
    # Whole kWh become round numbers in Wh, so a unit change also explains rounded values.
    unit_anomalies = {*UNIT_EXPONENTS, *([AnomalyType.ROUNDED] if steps else [])}
    other_episodes = tuple(episode for episode in episodes if episode.anomaly not in unit_anomalies)
    return RegionAnomalies(other_episodes, UnitChanges(days, tuple(exponents.tolist())))
