"""The detectors as candidate features."""

from collections.abc import Iterator, Set
from dataclasses import replace

from midas_es.common.formatting import format_identifier
from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType
from midas_es.miners.detectors import DETECTORS
from midas_es.miners.rules.features.curves import CURVE_WORDINGS
from midas_es.miners.rules.features.families import build_count_wording, build_ratio_wording
from midas_es.miners.rules.features.wording import (
    DERIVED,
    OBSCURE,
    PLAIN,
    TECHNICAL,
    UNBOUND_VALUE,
    FeatureSpec,
    Topic,
    Unit,
    Wording,
)

# Without any of these columns, a `_read` variant equals its base detector.
_READING_COLUMNS = ("kwh_read", "estimated", "reading_skipped")
_LAST_2_YEARS = Message("feature.period-last-2-years", "over the last 2 years")
_LAST_YEAR = Message("feature.period-last-year", "over the last year")
_PREVIOUS_YEAR = Message("feature.period-previous-year", "over the year before last")
_NO_DROP = Message("feature.no-drop", "its last 3 years of bills show no lasting fall in use")
_VARIANT_SCOPES = {
    "read": Message("feature.scope-read", "going by real readings only"),
    "cheap": Message("feature.scope-cheap", "in off-peak hours"),
    "normal": Message("feature.scope-normal", "in standard hours"),
    "peak": Message("feature.scope-peak", "in peak hours"),
}


def _build_trend_wording(period: Message) -> Wording:
    label = Message("feature.trend", "trend {period} (-1 is a steady fall, 1 a steady rise)", period=period)
    return Wording(label, Topic.FALL)


def _build_slope_wording(period: Message) -> Wording:
    label = Message(
        "feature.trend-slope", "month-on-month change in use {period} (negative for a fall)", period=period
    )
    return Wording(label, Topic.FALL, Unit.KWH)


_DETECTOR_WORDINGS: dict[str, tuple[float, Wording]] = {  # name: plainness, wording
    "cnae_division": (
        TECHNICAL,
        Wording(
            Message("feature.cnae-division", "activity code (the first two digits of its CNAE)"),
            Topic.CUSTOMER,
            Unit.CODE,
        ),
    ),
    "kwh_total": (
        PLAIN,
        Wording(Message("feature.kwh-total", "total energy over all its bills"), Topic.LEVEL, Unit.KWH),
    ),
    "valid_readings": (
        PLAIN,
        build_count_wording(
            Message("feature.valid-readings", "real readings in the last 2 years"),
            Topic.BILLING,
            "real_readings",
        ),
    ),
    "billing_cycle": (
        PLAIN,
        Wording(
            Message("feature.billing-cycle", "normal billing period"),
            Topic.BILLING,
            Unit.MONTHS,
            rule_names=("long_billing_cycle", "short_billing_cycle"),
        ),
    ),
    "months_of_history": (
        PLAIN,
        Wording(
            Message("feature.history-label", "length of billing history"),
            Topic.BILLING,
            Unit.MONTHS,
            Message("feature.history-clause", "its bills span {value}", value=UNBOUND_VALUE),
            rule_names=("long_history", "short_history"),
        ),
    ),
    "expected_readings": (
        TECHNICAL,
        Wording(
            Message("feature.expected-readings", "number of readings due in the last 2 years"), Topic.BILLING
        ),
    ),
    "months_since_last_bill": (
        PLAIN,
        Wording(
            Message("feature.last-bill-label", "time since the last bill"),
            Topic.BILLING,
            Unit.MONTHS,
            Message("feature.last-bill-clause", "its last bill ended {value} ago", value=UNBOUND_VALUE),
            rule_names=("long_since_last_bill", "recent_last_bill"),
        ),
    ),
    "months_behind_region": (
        DERIVED,
        Wording(
            Message("feature.billing-lag-label", "delay in billing against the region"),
            Topic.BILLING,
            Unit.MONTHS,
            Message(
                "feature.billing-lag-clause",
                "its last bill is {value} behind the region's latest",
                value=UNBOUND_VALUE,
            ),
            rule_names=("billing_behind_region", "billing_up_to_date"),
        ),
    ),
    "contract_live": (
        PLAIN,
        Wording(
            Message("feature.contract-live-label", "contract status"),
            Topic.CUSTOMER,
            clause=Message("feature.contract-live", "its contract is in force"),
            negation=Message("feature.contract-not-live", "its contract is not in force"),
        ),
    ),
    "reactive_ratio": (
        PLAIN,
        build_ratio_wording(
            Message("feature.reactive-energy", "reactive energy in the last 2 years"),
            Message("feature.active-energy", "active energy"),
            Topic.LOAD,
        ),
    ),
    "read_billed_gap": (
        PLAIN,
        build_ratio_wording(
            Message("feature.unbilled-energy", "energy read but not billed in the last 2 years"),
            Message("feature.read-energy", "energy read"),
            Topic.BILLING,
        ),
    ),
    "step_drop": (
        PLAIN,
        Wording(
            Message("feature.step-drop", "clearest lasting fall in use in the last 3 years"),
            Topic.FALL,
            Unit.SHARE,
            rule_names=("large_lasting_fall", "small_lasting_fall"),
        ),
    ),
    "step_drop_held": (
        DERIVED,
        Wording(
            Message("feature.step-drop-held", "fall in use that still holds in the last 6 months"),
            Topic.FALL,
            Unit.SHARE,
            rule_names=("large_continuing_fall", "small_continuing_fall"),
        ),
    ),
    "months_since_drop": (
        PLAIN,
        Wording(
            Message("feature.drop-age-label", "time since a lasting fall in use"),
            Topic.FALL,
            Unit.MONTHS,
            Message(
                "feature.drop-age-clause", "a lasting fall in its use began {value} ago", value=UNBOUND_VALUE
            ),
            absence=_NO_DROP,
            rule_names=("old_fall", "recent_fall"),
        ),
    ),
    "use_before_drop": (
        PLAIN,
        Wording(Message("feature.use-before-drop", "use before a lasting fall"), Topic.FALL, Unit.KWH_A_DAY),
    ),
    "use_after_drop": (
        PLAIN,
        Wording(Message("feature.use-after-drop", "use since a lasting fall"), Topic.FALL, Unit.KWH_A_DAY),
    ),
    "peer_drop": (
        TECHNICAL,
        Wording(
            Message("feature.peer-drop-label", "peers' fall in use since its own fall"),
            Topic.FALL,
            Unit.SHARE,
            Message(
                "feature.peer-drop-clause",
                "since its use fell, the fall among similar customers (negative for a rise) is {value}",
                value=UNBOUND_VALUE,
            ),
        ),
    ),
    "drop_season_checked": (
        OBSCURE,
        Wording(
            Message(
                "feature.drop-season-label",
                "share of months since a fall that can be compared with earlier ones",
            ),
            Topic.FALL,
            Unit.SHARE,
            Message(
                "feature.drop-season-clause",
                "{value} of the time since its use fell can be compared with the same months before",
                value=UNBOUND_VALUE,
            ),
        ),
    ),
    "drop_clarity": (
        TECHNICAL,
        Wording(
            Message("feature.drop-clarity-label", "fall in use against its normal ups and downs"),
            Topic.FALL,
            clause=Message(
                "feature.drop-clarity-clause",
                "its fall in use is {value} times its normal ups and downs",
                value=UNBOUND_VALUE,
            ),
            absence=_NO_DROP,
            rule_names=("clear_fall", "faint_fall"),
        ),
    ),
    "mean_daily_kwh": (
        PLAIN,
        Wording(
            Message("feature.mean-daily-kwh", "average use in the last 2 years"),
            Topic.LEVEL,
            Unit.KWH_A_DAY,
            rule_names=("high_recent_use", "low_recent_use"),
        ),
    ),
    "hours_at_max_power": (
        DERIVED,
        Wording(
            Message("feature.full-power-label", "use in hours at the contracted power"),
            Topic.LOAD,
            Unit.HOURS_A_DAY,
            Message(
                "feature.full-power-clause",
                "its use amounts to {value} at the contracted power",
                value=UNBOUND_VALUE,
            ),
            rule_names=("high_use_for_contract", "low_use_for_contract"),
        ),
    ),
    "max_kwh": (
        PLAIN,
        Wording(
            Message("feature.max-kwh", "highest monthly use in the last 2 years"),
            Topic.LEVEL,
            Unit.KWH,
            rule_names=("high_highest_month", "low_highest_month"),
        ),
    ),
    "min_kwh": (
        PLAIN,
        Wording(
            Message("feature.min-kwh", "lowest monthly use in the last 2 years"),
            Topic.LEVEL,
            Unit.KWH,
            rule_names=("high_lowest_month", "low_lowest_month"),
        ),
    ),
    "kwh_std": (
        TECHNICAL,
        Wording(
            Message("feature.kwh-std", "typical swing in monthly use in the last 2 years"),
            Topic.PATTERN,
            Unit.KWH,
            rule_names=("wide_monthly_swings", "narrow_monthly_swings"),
        ),
    ),
    "streak": (
        OBSCURE,
        Wording(
            Message(
                "feature.streak",
                "score for staying above or below its own average (higher for longer spells)",
            ),
            Topic.PATTERN,
            rule_names=("long_spells", "short_spells"),
        ),
    ),
    "trend": (TECHNICAL, _build_trend_wording(_LAST_2_YEARS)),
    "trend_first_window": (OBSCURE, _build_trend_wording(_PREVIOUS_YEAR)),
    "trend_second_window": (TECHNICAL, _build_trend_wording(_LAST_YEAR)),
    "trend_slope": (TECHNICAL, _build_slope_wording(_LAST_2_YEARS)),
    "trend_slope_first_window": (OBSCURE, _build_slope_wording(_PREVIOUS_YEAR)),
    "trend_slope_second_window": (TECHNICAL, _build_slope_wording(_LAST_YEAR)),
    "season_match": (
        TECHNICAL,
        Wording(
            Message(
                "feature.season-match",
                "likeness to the previous year's seasons (1 is the same shape, 0 unrelated)",
            ),
            Topic.PATTERN,
        ),
    ),
    "seasonality": (
        DERIVED,
        Wording(
            Message("feature.seasonality", "yearly dip in the low season"),
            Topic.PATTERN,
            Unit.SHARE,
            rule_names=("deep_low_season", "shallow_low_season"),
        ),
    ),
    "transformer_daily_kwh": (
        DERIVED,
        Wording(
            Message("feature.transformer-load", "transformer's load in the last year"),
            Topic.NETWORK,
            Unit.KWH_A_DAY,
            rule_names=("high_transformer_load", "low_transformer_load"),
        ),
    ),
    "balance_daily_kwh": (
        OBSCURE,
        Wording(
            Message("feature.balance-use", "use in the months when its transformer was metered"),
            Topic.LEVEL,
            Unit.KWH_A_DAY,
        ),
    ),
    "variability": (
        TECHNICAL,
        Wording(
            Message(
                "feature.variability",
                "score for erratic use (0 is like customers of its size, 1 twice as erratic)",
            ),
            Topic.PATTERN,
        ),
    ),
    "variability_outlier": (
        DERIVED,
        Wording(
            Message("feature.variability-outlier-label", "steadiness against customers of its size"),
            Topic.PATTERN,
            clause=Message(
                "feature.variability-outlier",
                "its use is far more erratic than that of customers of its size",
            ),
            negation=Message("feature.variability-normal", "its use is not unusually erratic for its size"),
            rule_names=("erratic_use", "use_not_erratic"),
        ),
    ),
    **CURVE_WORDINGS,
}
_GROUP_DETECTORS = ("cnae_division", "contract_live", "transformer_daily_kwh", "region_interrupted_day_share")


def _build_variant_wording(wording: Wording, variant: str) -> Wording:
    """Return `wording`, restricted to the energy that `variant` names in `_VARIANT_SCOPES`."""
    scope = _VARIANT_SCOPES[variant]

    def add_scope(clause: Message) -> Message:
        return Message("feature.scoped-clause", "{scope}, {clause}", scope=scope, clause=clause)

    names = wording.rule_names
    return replace(
        wording,
        label=Message("feature.scoped-label", "{label}, {scope}", label=wording.label, scope=scope),
        clause=add_scope(wording.get_clause()),
        negation=wording.negation and add_scope(wording.negation),
        absence=wording.absence and add_scope(wording.absence),
        rule_names=names and (f"{names[0]}_{variant}", f"{names[1]}_{variant}"),
    )


def generate_detector_features(present_columns: Set[str]) -> Iterator[FeatureSpec]:
    """Yield the detectors that `present_columns` support, except dates."""
    for name, detector in DETECTORS.items():
        if detector.symbol.data_type == DataType.DATE or not present_columns >= set(
            detector.required_columns
        ):
            continue
        base_name = detector.base_fact_name or name
        default_wording = Wording(
            Message("feature.detector", "{name}", name=format_identifier(base_name)), Topic.PATTERN
        )
        plainness, wording = _DETECTOR_WORDINGS.get(base_name, (OBSCURE, default_wording))
        if detector.base_fact_name:
            variant = name.removeprefix(f"{base_name}_")
            if variant == "read" and present_columns.isdisjoint(_READING_COLUMNS):
                continue
            plainness, wording = max(OBSCURE, plainness * DERIVED), _build_variant_wording(wording, variant)
        yield FeatureSpec(name, name, wording, plainness, name in _GROUP_DETECTORS)
