"""The registry of detectors. The checker, the `facts` command and the docs read their declarations here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from midas_es.common.messages import Message
from midas_es.engine.evaluation.values import Vector
from midas_es.engine.symbols import DataType, Symbol
from midas_es.schema.tables import TIME_OF_USE_ZONES


@dataclass(frozen=True)
class Detector:
    """A computed fact.

    Attributes:
        symbol: Its data type, description and unit.
        compute: Takes a `PointInTimeFacts`, and returns a value for each subject.
        required_columns: Input columns without which the fact is missing.
        base_fact_name: For a variant such as `trend_read`, the fact that it derives from.
    """

    symbol: Symbol
    compute: Callable[[Any], Vector]
    required_columns: tuple[str, ...] = ()
    base_fact_name: str | None = None


DETECTORS: dict[str, Detector] = {}


def detector[Compute: Callable[..., Vector]](
    description: Message | str,
    unit: str = "",
    data_type: DataType = DataType.NUMBER,
    *,
    has_read_variant: bool = False,
    has_zone_variants: bool = False,
    required_columns: tuple[str, ...] = (),
) -> Callable[[Compute], Compute]:
    """Return a decorator that registers a function as the fact of the same name.

    A function with variants also takes `energy`, the name of the bill column to use.

    Args:
        description: Shown in the list of facts.
        unit: Unit of a numeric fact.
        data_type: Type of the fact in rules.
        has_read_variant: Also register `<name>_read`, computed from read energy.
        has_zone_variants: Also register `<name>_<zone>` for each time-of-use zone.
        required_columns: Input columns without which the fact is missing.
    """

    def register_detector(compute: Compute) -> Compute:
        name = compute.__name__

        def register_variant(suffix: str, variant_description: Message, columns: tuple[str, ...]) -> None:
            symbol = Symbol(data_type, variant_description, unit)
            compute_variant = partial(compute, energy=f"kwh_{suffix}")
            DETECTORS[f"{name}_{suffix}"] = Detector(symbol, compute_variant, columns, name)

        compute_billed = partial(compute, energy="kwh") if has_read_variant or has_zone_variants else compute
        DETECTORS[name] = Detector(Symbol(data_type, description, unit), compute_billed, required_columns)
        if has_read_variant:
            message = Message("detector.read-variant", "The same as {name}, from read energy.", name=name)
            register_variant("read", message, required_columns)
        if has_zone_variants:
            for zone in TIME_OF_USE_ZONES:
                message = Message(
                    "detector.zone-variant",
                    "The same as {name}, in the {zone} time zone.",
                    name=name,
                    zone=zone,
                )
                register_variant(zone, message, (*required_columns, f"kwh_{zone}"))
        return compute

    return register_detector
