"""The wording of the load curve detectors as candidate features."""

from midas_es.common.messages import Message
from midas_es.miners.rules.features.wording import DERIVED, OBSCURE, PLAIN, TECHNICAL, Topic, Unit, Wording

_LABELS = {  # name: plainness, topic, unit, label
    "curve_days": (
        OBSCURE,
        Topic.BILLING,
        Unit.DAYS,
        Message("feature.curve-days", "length of measured curve"),
    ),
    "base_load": (PLAIN, Topic.LOAD, Unit.KW, Message("feature.base-load", "base load in the last 4 weeks")),
    "base_load_before": (
        DERIVED,
        Topic.LOAD,
        Unit.KW,
        Message("feature.base-load-before", "base load before the last 4 weeks"),
    ),
    "zero_hour_share": (
        PLAIN,
        Topic.METER,
        Unit.SHARE,
        Message("feature.zero-hour-share", "share of hours at zero in the last 4 weeks"),
    ),
    "zero_day_share": (
        PLAIN,
        Topic.METER,
        Unit.SHARE,
        Message("feature.zero-day-share", "share of days at zero in the last 13 weeks"),
    ),
    "zero_days_in_a_row": (
        PLAIN,
        Topic.METER,
        Unit.DAYS,
        Message("feature.zero-days-in-a-row", "present run of days at zero"),
    ),
    "interrupted_day_share": (
        DERIVED,
        Topic.PATTERN,
        Unit.SHARE,
        Message("feature.interrupted-day-share", "share of recent days with both use and hours at zero"),
    ),
    "region_interrupted_day_share": (
        OBSCURE,
        Topic.NETWORK,
        Unit.SHARE,
        Message(
            "feature.region-interrupted-day-share",
            "region's share of recent days with both use and hours at zero",
        ),
    ),
    "daylight_zero_share": (
        TECHNICAL,
        Topic.PATTERN,
        Unit.SHARE,
        Message("feature.daylight-zero-share", "share of hours at zero that fall in daylight"),
    ),
    "continuous_load_days": (
        TECHNICAL,
        Topic.PATTERN,
        Unit.DAYS,
        Message("feature.continuous-load-days", "longest run of days without an hour at zero"),
    ),
    "flat_day_share": (
        DERIVED,
        Topic.PATTERN,
        Unit.SHARE,
        Message("feature.flat-day-share", "share of days with a flat load in the last 4 weeks"),
    ),
    "flat_day_share_before": (
        TECHNICAL,
        Topic.PATTERN,
        Unit.SHARE,
        Message("feature.flat-day-share-before", "share of days with a flat load before the last 4 weeks"),
    ),
    "shape_change": (
        DERIVED,
        Topic.PATTERN,
        Unit.SHARE,
        Message("feature.shape-change", "share of energy that has moved to other hours"),
    ),
    "shape_against_peers": (
        DERIVED,
        Topic.PATTERN,
        Unit.SHARE,
        Message("feature.shape-against-peers", "share of energy in other hours than similar customers'"),
    ),
    "peak_load": (
        PLAIN,
        Topic.LOAD,
        Unit.KW,
        Message("feature.peak-load", "usual daily peak in the last 4 weeks"),
    ),
    "peak_load_before": (
        DERIVED,
        Topic.LOAD,
        Unit.KW,
        Message("feature.peak-load-before", "usual daily peak before the last 4 weeks"),
    ),
    "clipped_day_share": (
        DERIVED,
        Topic.LOAD,
        Unit.SHARE,
        Message("feature.clipped-day-share", "share of recent days with peaks cut off at one level"),
    ),
    "export_days": (
        PLAIN,
        Topic.LOAD,
        Unit.DAYS,
        Message("feature.export-days", "time with exported energy in the last 13 weeks"),
    ),
    "export_share": (
        PLAIN,
        Topic.LOAD,
        Unit.SHARE,
        Message("feature.export-share", "exported share of the last 4 weeks' energy"),
    ),
    "night_export_share": (
        DERIVED,
        Topic.METER,
        Unit.SHARE,
        Message("feature.night-export-share", "share of export that falls at night"),
    ),
    "dead_phase_days": (
        PLAIN,
        Topic.METER,
        Unit.DAYS,
        Message("feature.dead-phase-days", "time with a phase without current"),
    ),
    "curve_step": (
        PLAIN,
        Topic.FALL,
        Unit.SHARE,
        Message("feature.curve-step", "lasting step down in daily use"),
    ),
    "curve_step_days": (
        PLAIN,
        Topic.FALL,
        Unit.DAYS,
        Message("feature.curve-step-days", "time since a step down in daily use"),
    ),
    "use_before_step": (
        PLAIN,
        Topic.FALL,
        Unit.KWH_A_DAY,
        Message("feature.use-before-step", "use before a step down"),
    ),
    "use_after_step": (
        PLAIN,
        Topic.FALL,
        Unit.KWH_A_DAY,
        Message("feature.use-after-step", "use after a step down"),
    ),
    "step_abruptness": (
        TECHNICAL,
        Topic.FALL,
        Unit.SHARE,
        Message("feature.step-abruptness", "share of a step down that came within a week"),
    ),
    "step_against_last_year": (
        DERIVED,
        Topic.FALL,
        Unit.SHARE,
        Message("feature.step-against-last-year", "fall since a step down, against the same season before"),
    ),
    "peer_step": (
        TECHNICAL,
        Topic.FALL,
        Unit.SHARE,
        Message("feature.peer-step", "peers' fall in use at its own step down"),
    ),
    "base_load_step": (
        DERIVED,
        Topic.FALL,
        Unit.SHARE,
        Message("feature.base-load-step", "fall in base load at a step down"),
    ),
    "shape_step": (
        TECHNICAL,
        Topic.FALL,
        Unit.SHARE,
        Message("feature.shape-step", "share of energy that moved to other hours at a step down"),
    ),
    "recorded_share": (
        PLAIN,
        Topic.NETWORK,
        Unit.SHARE,
        Message("feature.recorded-share", "recorded share of the load that the transformer sees"),
    ),
    "recorded_share_limit": (
        TECHNICAL,
        Topic.NETWORK,
        Unit.SHARE,
        Message(
            "feature.recorded-share-limit",
            "highest possible recorded share of the load that the transformer sees",
        ),
    ),
    "unrecorded_daily_kwh": (
        DERIVED,
        Topic.NETWORK,
        Unit.KWH_A_DAY,
        Message("feature.unrecorded-daily-kwh", "unrecorded energy by the transformer's curve"),
    ),
}
CURVE_WORDINGS = {
    name: (plainness, Wording(label, topic, unit))
    for name, (plainness, topic, unit, label) in _LABELS.items()
} | {
    "off_transformer": (
        TECHNICAL,
        Wording(
            Message("feature.off-transformer-label", "connection to its transformer on record"),
            Topic.NETWORK,
            clause=Message("feature.off-transformer", "its load does not show at its transformer on record"),
            negation=Message("feature.on-transformer", "its load shows at its transformer on record"),
        ),
    )
}
