"""Defines the parameters of the dynamic method."""

import math
from dataclasses import dataclass

from midas_es.common.errors import UsageError
from midas_es.common.messages import Message


@dataclass(frozen=True)
class LimitConfig:
    """The parameters of the dynamic method, each named after its command-line option.

    The defaults that the paper does not state are unverified, so every one is configurable.
    """

    percentile: float = 20
    isolated_percentile: float = 50
    min_similar: int = 50
    max_similar: int = 100
    heterogeneity: float = 20  # in percent
    years: int = 3  # over which performance is averaged
    path_years: int = 8
    round_to: float = 1  # the trajectory is rounded up to a multiple of this; 0 disables rounding
    min_minutes: float = 3  # shorter interruptions do not count

    def __post_init__(self) -> None:
        _require_range("--percentile", self.percentile, 0, 100)
        _require_range("--isolated-percentile", self.isolated_percentile, 0, 100)
        _require_range("--min-similar", self.min_similar, 1, 1_000)
        _require_range("--max-similar", self.max_similar, 1, 1_000)
        _require_range("--heterogeneity", self.heterogeneity, 0, 10_000)
        _require_range("--years", self.years, 1, 50)
        _require_range("--path-years", self.path_years, 1, 50)
        _require_range("--round-to", self.round_to, 0, 1_000)
        _require_range("--min-minutes", self.min_minutes, 0, 1_440)
        if self.min_similar > self.max_similar:
            raise UsageError(
                Message(
                    "limits.min-above-max-similar",
                    "--min-similar ({minimum}) is above --max-similar ({maximum}). Set both.",
                    minimum=self.min_similar,
                    maximum=self.max_similar,
                )
            )


def _require_range(option: str, value: float, minimum: int, maximum: int) -> None:
    """Raise `UsageError` unless the `value` of `option` is from `minimum` to `maximum`."""
    if not (math.isfinite(value) and minimum <= value <= maximum):
        raise UsageError(
            Message(
                "limits.option-out-of-range",
                "{option} is {value:g}. Give a number from {minimum:,} to {maximum:,}.",
                option=option,
                value=value,
                minimum=minimum,
                maximum=maximum,
            )
        )
