"""The options of a campaign, and their validation."""

import math
from dataclasses import dataclass

from midas_es.common.errors import UsageError
from midas_es.common.messages import Message

_INTEGER_MINIMUMS = {
    "visits": 1,
    "crews": 1,
    "revisit_days": 1,
    "retry_days": 1,
    "pending_days": 1,
    "seed": 0,
    "per_day": 1,
}
_INTEGER_LIMIT = 10**15
_MAX_RANDOM_SHARE = 0.5


@dataclass(frozen=True)
class CampaignConfig:
    """The options of a campaign. An invalid value raises `UsageError`.

    Attributes:
        visits: Maximum number of visits.
        crews: Number of crews that share the visits.
        price: Price of a kWh.
        cost: Cost of a visit, in the currency of `price`.
        revisit_days: Minimum number of days after a visit that found a loss or was clean.
        retry_days: Minimum number of days after a visit without access.
        random_share: Fraction of the visits that are sampled at random.
        seed: Seed of the random sample.
        pending_days: Number of days after which a pending visit expires.
        per_day: Maximum number of stops of a crew on a working day, or None for a single day.
        desk_check: Whether possible billing errors get a desk check instead of a visit.
    """

    visits: int
    crews: int = 1
    price: float | None = None
    cost: float | None = None
    revisit_days: int = 180
    retry_days: int = 30
    random_share: float = 0.05
    seed: int = 0
    pending_days: int = 90
    per_day: int | None = None
    desk_check: bool = True

    def __post_init__(self) -> None:
        for name, minimum in _INTEGER_MINIMUMS.items():
            value = getattr(self, name)
            if name == "per_day" and value is None:
                continue
            if not hasattr(value, "__index__") or not minimum <= value < _INTEGER_LIMIT:
                raise UsageError(
                    Message(
                        "campaign-config.invalid-integer",
                        "--{option} cannot be {value}. Give a whole number, {minimum} or more.",
                        option=name.replace("_", "-"),
                        value=value,
                        minimum=minimum,
                    )
                )
        if not 0 <= self.random_share <= _MAX_RANDOM_SHARE:
            raise UsageError(
                Message(
                    "campaign-config.invalid-random-share",
                    "--random-share cannot be {value}. Give from 0 to {maximum}, as in 0.05.",
                    value=self.random_share,
                    maximum=_MAX_RANDOM_SHARE,
                )
            )
        if (self.price is None) != (self.cost is None):
            raise UsageError(
                Message(
                    "campaign-config.price-or-cost-missing",
                    "To tell whether a visit pays, give both --price, of a kWh, and --cost, of a visit.",
                )
            )
        if self.price is not None and not 0 < self.price < math.inf:
            raise UsageError(
                Message(
                    "campaign-config.invalid-price",
                    "--price cannot be {value}. Give the price of a kWh, above 0.",
                    value=self.price,
                )
            )
        if self.cost is not None and not 0 <= self.cost < math.inf:
            raise UsageError(
                Message(
                    "campaign-config.invalid-cost",
                    "--cost cannot be {value}. Give the cost of a visit, 0 or more.",
                    value=self.cost,
                )
            )

    def count_random_visits(self, suspect_count: float = math.inf) -> int:
        """Return `random_share` of the visits, rounded down. A low `suspect_count` shortens the list."""
        visit_count = min(self.visits, suspect_count / (1 - self.random_share))
        return int(round(visit_count * self.random_share, 9))
