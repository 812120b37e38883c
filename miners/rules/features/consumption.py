"""Candidate features made from the energy, dates and meter indexes of the bills."""

from collections.abc import Iterator
from dataclasses import replace

from midas_es.common.messages import Message
from midas_es.miners.rules.features.families import (
    WINDOWS_BY_SUFFIX,
    BillEvent,
    build_count_wording,
    build_elapsed_wording,
    build_impersonal_wording,
    build_ratio_wording,
    build_recency_wording,
    describe_bills,
    describe_service,
    describe_window,
    generate_aggregate_features,
    generate_before_after_features,
    generate_event_features,
    get_bill_table,
)
from midas_es.miners.rules.features.wording import (
    DERIVED,
    OBSCURE,
    PLAIN,
    TECHNICAL,
    FeatureSpec,
    Topic,
    Unit,
    Wording,
)

_RECENT_MONTH_COUNTS = (3, 6, 12, 24, 48, 72)
_PAST_WINDOW_OFFSET_YEARS = range(1, 13, 2)
_AVERAGE_USE = Message("feature.average-use", "average use")
_WITHOUT_USE = Message("feature.without-use", "without use")
_STOPPED_METER_INSPECTION = Message(
    "mined-inspect.stopped-meter",
    "Whether the premises are in use, and whether the meter counts under a known load.",
)
_INDEX_INSPECTION = Message(
    "mined-inspect.index",
    "The seals and the register, and whether the meter is the one on record. Photograph the index.",
)
_CONSUMPTION_EVENTS = (
    BillEvent("zero_bill", "kwh = 0", _WITHOUT_USE, Topic.PATTERN, _STOPPED_METER_INSPECTION),
    BillEvent(
        "small_bill",
        "daily_kwh < mean(daily_kwh) / 3",
        Message("feature.low-bill", "below a third of its average use"),
        Topic.PATTERN,
    ),
    BillEvent(
        "sharp_rise",
        "daily_kwh > 2 * previous daily_kwh + 1",
        Message("feature.sharp-rise", "on which use more than doubled"),
        Topic.PATTERN,
    ),
    BillEvent(
        "sharp_fall",
        "2 * daily_kwh + 1 < previous daily_kwh",
        Message("feature.sharp-fall", "on which use fell by more than half"),
        Topic.FALL,
    ),
    BillEvent(
        "repeated_bill",
        "kwh > 0 and kwh = previous kwh",
        Message("feature.repeated-bill", "with the same energy as the one before"),
        Topic.BILLING,
        has_recency=False,
    ),
    BillEvent(
        "billing_gap",
        "gap_days > 20",
        Message("feature.billing-gap", "after a gap in billing"),
        Topic.BILLING,
    ),
    BillEvent(
        "short_bill",
        "days < billing_cycle * 20",
        Message("feature.short-bill", "for an unusually short period"),
        Topic.BILLING,
    ),
    BillEvent(
        "long_bill",
        "days > billing_cycle * 45",
        Message("feature.long-bill", "for an unusually long period"),
        Topic.BILLING,
    ),
    BillEvent(
        "negative_bill",
        "kwh < 0",
        Message("feature.negative-bill", "with negative energy"),
        Topic.BILLING,
        has_recency=False,
    ),
)
_INDEX_RESTART = "index_start < previous index_end"
_INDEX_EVENTS = (
    BillEvent(
        "index_reversal",
        "index_advance < 0",
        Message("feature.index-reversal", "on which the meter index went back"),
        Topic.METER,
        _INDEX_INSPECTION,
        has_recency=False,
    ),
    BillEvent(
        "index_skip",
        "index_start > previous index_end",
        Message("feature.index-skip", "starting above the previous meter index"),
        Topic.METER,
        _INDEX_INSPECTION,
    ),
    BillEvent(
        "index_restart",
        _INDEX_RESTART,
        Message("feature.index-restart", "starting below the previous meter index"),
        Topic.METER,
        _INDEX_INSPECTION,
    ),
    BillEvent(
        "index_mismatch",
        "kwh != index_advance * multiplier",
        Message("feature.index-mismatch", "whose energy does not match the meter index"),
        Topic.BILLING,
        Message(
            "mined-inspect.index-mismatch", "The meter's index and multiplier against those on the last bill."
        ),
    ),
)


def _generate_level_features() -> Iterator[FeatureSpec]:
    daily_use = Wording(Message("feature.use", "use"), Topic.LEVEL, Unit.KWH_A_DAY)
    for spec in generate_aggregate_features("daily_use", "daily_kwh", daily_use, tuple(WINDOWS_BY_SUFFIX)):
        is_spread = spec.source.startswith("std(")
        yield replace(spec, wording=replace(spec.wording, topic=Topic.PATTERN)) if is_spread else spec
    peer_rank = Wording(
        Message("feature.peer-rank", "rank among similar customers (0% uses least, 100% most)"),
        Topic.LEVEL,
        Unit.SHARE,
    )
    yield from generate_aggregate_features("peer_rank", "peer_rank", peer_rank, ("", "_last_year"), DERIVED)
    for name, source, label in (
        ("median_daily_use", "median(daily_kwh)", Message("feature.median-use", "use on a typical bill")),
        ("first_daily_use", "earliest(daily_kwh)", Message("feature.first-use", "use on the first bill")),
        ("last_daily_use", "daily_kwh", Message("feature.last-use", "use on the last bill")),
    ):
        yield FeatureSpec(name, source, replace(daily_use, label=label))


def _generate_step_features() -> Iterator[FeatureSpec]:
    rise, fall = "daily_kwh - previous daily_kwh", "previous daily_kwh - daily_kwh"
    for name, source, label, topic, plainness in (
        (
            "largest_fall",
            f"max({fall})",
            Message("feature.largest-fall", "largest fall from one bill to the next"),
            Topic.FALL,
            PLAIN,
        ),
        (
            "largest_rise",
            f"max({rise})",
            Message("feature.largest-rise", "largest rise from one bill to the next"),
            Topic.PATTERN,
            PLAIN,
        ),
        (
            "net_use_change",
            f"mean({rise})",
            Message("feature.net-use-change", "net change in use per bill (negative for a fall)"),
            Topic.FALL,
            TECHNICAL,
        ),
        (
            "use_swing",
            f"std({rise})",
            Message("feature.use-swing", "typical swing from one bill to the next"),
            Topic.PATTERN,
            TECHNICAL,
        ),
    ):
        yield FeatureSpec(name, source, Wording(label, topic, Unit.KWH_A_DAY), plainness)
    wording = build_ratio_wording(
        Message("feature.average-step", "average change from one bill to the next"),
        _AVERAGE_USE,
        Topic.PATTERN,
    )
    source = f"mean(abs({rise})) / mean(daily_kwh)"
    yield FeatureSpec("jumpiness", source, replace(wording, rule_names=("jumpy_use", "smooth_use")), DERIVED)


def _generate_shape_features() -> Iterator[FeatureSpec]:
    typical_bill = Message("feature.typical-bill-use", "use on a typical bill")
    wording = build_ratio_wording(_AVERAGE_USE, typical_bill, Topic.PATTERN)
    yield FeatureSpec("mean_to_median", "mean(daily_kwh) / median(daily_kwh)", wording, TECHNICAL)
    ratios = (
        (
            "unevenness",
            "std",
            Message("feature.typical-swing", "typical swing in use"),
            ("uneven_use", "even_use"),
            DERIVED,
        ),
        (
            "lowest_to_average",
            "min",
            Message("feature.lowest-daily-use", "lowest daily use"),
            ("high_lowest_bill", "low_lowest_bill"),
            PLAIN,
        ),
        (
            "highest_to_average",
            "max",
            Message("feature.highest-daily-use", "highest daily use"),
            ("high_highest_bill", "low_highest_bill"),
            PLAIN,
        ),
    )
    for suffix, window in WINDOWS_BY_SUFFIX.items():
        average = Message("feature.average-in-window", "average for that time") if suffix else _AVERAGE_USE
        for name, function, label, (high_name, low_name), plainness in ratios:
            wording = build_ratio_wording(describe_window(label, suffix), average, Topic.PATTERN)
            yield FeatureSpec(
                name + suffix,
                f"{function}(daily_kwh{window}) / mean(daily_kwh{window})",
                replace(wording, rule_names=(high_name + suffix, low_name + suffix)),
                plainness,
            )
    zero_run = Wording(
        Message("feature.longest-zero-run", "longest run of bills without use"),
        Topic.PATTERN,
        Unit.COUNT,
        inspection=_STOPPED_METER_INSPECTION,
        rule_names=("long_zero_run", "short_zero_run"),
    )
    yield FeatureSpec("longest_zero_run", "in_a_row(bills where kwh = 0)", zero_run)


def _generate_history_features() -> Iterator[FeatureSpec]:
    trend = Wording(
        Message("feature.long-trend", "trend over all its bills (-1 is a steady fall, 1 a steady rise)"),
        Topic.FALL,
        rule_names=("high_long_trend", "low_long_trend"),
    )
    yield FeatureSpec("long_trend", "trend(daily_kwh)", trend, TECHNICAL)
    peak = build_elapsed_wording(Message("feature.peak-use", "highest daily use"), Topic.FALL, "peak_use")
    yield FeatureSpec(
        "months_since_peak", "months since latest(bills where daily_kwh = max(daily_kwh))", peak
    )
    for months in _RECENT_MONTH_COUNTS:
        wording = build_ratio_wording(
            Message("feature.recent-use", "daily use in the last {months} months", months=months),
            Message("feature.earlier-use", "earlier use"),
            Topic.FALL,
        )
        yield FeatureSpec(
            f"use_ratio_{months}_months",
            f"mean(daily_kwh, last {months} months) / mean(daily_kwh, before last {months} months)",
            replace(wording, rule_names=(f"high_use_last_{months}_months", f"low_use_last_{months}_months")),
        )
    for years in _PAST_WINDOW_OFFSET_YEARS:
        window = f"last 24 months before last {12 * years} months"
        period = Message(
            "feature.past-window",
            "{years} to {end_years} years before the last bill",
            years=years,
            end_years=years + 2,
        )
        use = Message("feature.use-in-past-window", "daily use {period}", period=period)
        yield FeatureSpec(
            f"use_{years}_years_back",
            f"mean(daily_kwh, {window}) / mean(daily_kwh)",
            build_ratio_wording(use, _AVERAGE_USE, Topic.PATTERN),
            TECHNICAL,
        )
        name, bills = (
            f"bills_{years}_years_back",
            Message("feature.bills-in-past-window", "bills dated {period}", period=period),
        )
        yield FeatureSpec(
            name, f"count(bills, {window})", build_count_wording(bills, Topic.BILLING, name), TECHNICAL
        )


def _generate_billing_features() -> Iterator[FeatureSpec]:
    bills = Message("feature.bills-on-record", "bills on record")
    yield FeatureSpec("bill_count", "count(bills)", build_count_wording(bills, Topic.BILLING, "bills"))
    period = Wording(Message("feature.billing-period", "billing period"), Topic.BILLING, Unit.DAYS)
    yield from generate_aggregate_features("bill_days", "days", period, ("", "_last_3_years"))
    for name, source, label in (
        ("longest_gap", "max(gap_days)", Message("feature.longest-gap", "longest gap between bills")),
        (
            "unbilled_days",
            "sum(gap_days)",
            Message("feature.unbilled-days", "total time left unbilled between bills"),
        ),
    ):
        yield FeatureSpec(name, source, replace(period, label=label))
    same_day = Message("feature.same-day-bills", "bills that repeat the date of another")
    wording = build_count_wording(same_day, Topic.BILLING, "same_day_bills")
    yield FeatureSpec("same_day_bills", "count(bills) - distinct(period_end)", wording, DERIVED)


def generate_consumption_features() -> Iterator[FeatureSpec]:
    """Yield the features that need only the energy and dates of the electricity bills."""
    yield from _generate_billing_features()
    yield from _generate_level_features()
    yield from _generate_step_features()
    yield from _generate_shape_features()
    yield from _generate_history_features()
    for event in _CONSUMPTION_EVENTS:
        yield from generate_event_features(event)


def generate_meter_index_features() -> Iterator[FeatureSpec]:
    """Yield the features that need the meter indexes of the electricity bills."""
    for event in _INDEX_EVENTS:
        yield from generate_event_features(event)
    restart = Message("feature.index-restart-event", "restart of the meter index")
    yield from generate_before_after_features(
        "index_restart", restart, f"latest(bills where {_INDEX_RESTART})"
    )
    forward, backward = "index_start - previous index_end", "previous index_end - index_start"
    for name, source, label, plainness in (
        (
            "largest_index_jump",
            f"max({forward})",
            Message("feature.largest-index-jump", "largest jump ahead in the meter index between bills"),
            DERIVED,
        ),
        (
            "largest_index_drop",
            f"max({backward})",
            Message("feature.largest-index-drop", "largest step back in the meter index between bills"),
            DERIVED,
        ),
        (
            "average_index_break",
            f"mean({forward})",
            Message(
                "feature.average-index-break",
                "average break in the meter index between bills (negative for a step back)",
            ),
            TECHNICAL,
        ),
        (
            "spread_index_break",
            f"std({forward})",
            Message("feature.spread-index-break", "typical break in the meter index between bills"),
            OBSCURE,
        ),
    ):
        yield FeatureSpec(name, source, Wording(label, Topic.METER, inspection=_INDEX_INSPECTION), plainness)
    wording = build_ratio_wording(
        Message("feature.latest-index", "latest meter index"),
        Message("feature.total-billed-energy", "total billed energy"),
        Topic.METER,
    )
    yield FeatureSpec("index_to_energy", "index_end / kwh_total", wording, TECHNICAL)


def generate_service_features(service: str) -> Iterator[FeatureSpec]:
    """Yield the features that compare the bills of `service` with those of electricity."""
    table, service_label, (bill, bills) = (
        get_bill_table(service),
        describe_service(service),
        describe_bills(service),
    )
    yield FeatureSpec(
        f"{service}_bill_count",
        f"count({table})",
        build_count_wording(bills, Topic.BILLING, f"{service}_bills"),
    )
    surplus = Message(
        "feature.service-bill-surplus",
        "number of its {bills} minus that of its electricity bills",
        bills=bills,
    )
    yield FeatureSpec(
        f"{service}_bill_surplus",
        f"count({table}) - count(bills)",
        build_impersonal_wording(surplus, Topic.BILLING, Unit.COUNT),
        TECHNICAL,
    )
    ratio = build_ratio_wording(
        Message("feature.service-use", "daily {service} use, as billed,", service=service_label),
        Message("feature.electricity-use", "electricity use"),
        Topic.LEVEL,
    )
    yield FeatureSpec(f"{service}_to_power", f"mean(daily_kwh of {table}) / mean(daily_kwh)", ratio)
    lag = Message(
        "feature.service-bill-lag",
        "time from its last electricity bill to its last {bill} (negative if that came first)",
        bill=bill,
    )
    yield FeatureSpec(
        f"{service}_after_power",
        f"latest({table}) - latest(bills)",
        build_impersonal_wording(lag, Topic.BILLING, Unit.DAYS),
        TECHNICAL,
    )
    first_bill = build_recency_wording(bill, Topic.BILLING, f"{service}_bill", is_first=True)
    yield FeatureSpec(f"months_since_first_{service}", f"months since earliest({table})", first_bill, DERIVED)
    yield from generate_event_features(
        BillEvent(f"zero_{service}_bill", "kwh = 0", _WITHOUT_USE, Topic.PATTERN, service=service)
    )
