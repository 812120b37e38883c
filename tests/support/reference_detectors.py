"""Reference detectors: one customer at a time, day by day. None is a missing value."""

from collections import defaultdict
from datetime import timedelta
from functools import cached_property
from itertools import groupby
from math import sqrt
from statistics import correlation, fmean, linear_regression, median, quantiles, stdev

import pandas as pd

DAYS_PER_MONTH = 365.25 / 12


def get_month_index(day):
    return day.year * 12 + day.month - 1


def get_month_length(month):
    return pd.Period(year=month // 12, month=month % 12 + 1, freq="M").days_in_month


def get_customer_rows(table, customer_index):
    rows = table[table["customer"] == customer_index].to_dict("records")
    return [{name: None if pd.isna(cell) else cell for name, cell in row.items()} for row in rows]


def subtract_months(day, count):
    """Return `day` minus `count` months. A day that the earlier month lacks rolls forward."""
    earlier = day - pd.DateOffset(months=count)
    return earlier + timedelta(earlier.day != day.day)


def count_bill_days(bill):
    return (bill["period_end"] - bill["period_start"]).days + 1


def compute_ratio(numerator, denominator):
    return numerator / denominator if numerator is not None and denominator else None


def sum_present_values(values):
    return (
        sum(present_values) if (present_values := [value for value in values if value is not None]) else None
    )


class ReferenceCustomer:
    def __init__(self, dataset, customer_index, day):
        self.as_of_date = day
        self.bills = [
            bill for bill in get_customer_rows(dataset.bills, customer_index) if bill["period_end"] < day
        ]
        self.last_bill_date = self.bills[-1]["period_end"] if self.bills else day
        cutoff = subtract_months(self.last_bill_date + timedelta(1), 24)
        self.recent_bills = [bill for bill in self.bills if bill["period_end"] >= cutoff]
        self._monthly_rate_cache = {}

    @cached_property
    def pools(self):
        """The pools of bills: an estimate joins the next bill, and a negative bill the previous one."""
        pools = []
        for bill in sorted(self.bills, key=lambda bill: bill["chain"]):
            previous_bill = pools[-1][-1] if pools else None
            is_same_chain = previous_bill and previous_bill["chain"] == bill["chain"]
            is_contiguous = is_same_chain and (bill["period_start"] - previous_bill["period_end"]).days <= 7
            is_correction = is_contiguous and bill["kwh"] < 0 <= previous_bill["kwh"] and len(pools[-1]) == 1
            if is_correction or (is_contiguous and previous_bill["estimated"]):
                pools[-1].append(bill)
            else:
                pools.append([bill])
        return pools

    def iter_bill_rates(self, energy):
        """Yield each bill with its daily `energy`. A pool is settled once a real reading ends it."""
        for pool in self.pools:
            for bills in [[bill] for bill in pool] if pool[-1]["estimated"] else [pool]:
                rate = sum(bill[energy] for bill in bills) / sum(map(count_bill_days, bills))
                yield from ((bill, rate if rate >= 0 else None) for bill in bills)

    def get_monthly_rates(self, energy="kwh"):
        """Return the daily `energy` and the days covered, for each of the last 24 months that has a bill."""
        if energy not in self._monthly_rate_cache:
            kwh_by_month = defaultdict(lambda: defaultdict(float))
            for bill, rate in self.iter_bill_rates(energy):
                for day_offset in range(count_bill_days(bill) if rate is not None else 0):
                    day = bill["period_end"].date() - timedelta(day_offset)
                    kwh_by_month[get_month_index(day)][day] += rate
            recent = sorted(
                month for month in kwh_by_month if month > get_month_index(self.last_bill_date) - 24
            )
            self._monthly_rate_cache[energy] = {
                month: (fmean(kwh_by_month[month].values()), len(kwh_by_month[month])) for month in recent
            }
        return self._monthly_rate_cache[energy]

    def get_daily_kwh(self, energy="kwh"):
        return {month: rate for month, (rate, _) in self.get_monthly_rates(energy).items()}

    def get_monthly_kwh(self, energy="kwh"):
        return [rate * get_month_length(month) for month, rate in self.get_daily_kwh(energy).items()]

    def compute_mean_daily_kwh(self, energy="kwh"):
        months = self.get_monthly_rates(energy).values()
        return compute_ratio(sum(rate * days for rate, days in months), sum(days for _, days in months))

    @property
    def valid_reading_count(self):
        return len({bill["period_end"] for bill in self.recent_bills if not bill["estimated"]})


def compute_streak(daily_kwh):
    signs = []
    for month, rate in daily_kwh.items():
        average = fmean(
            daily_kwh[other_month] for other_month in daily_kwh if month - 5 <= other_month <= month
        )
        if abs(rate - average) > 1e-9:
            signs.append(rate > average)
    runs = [len(list(run)) for _, run in groupby(signs)]
    return compute_ratio(sqrt(sum(run**2 for run in runs)), len(runs))


def fit_line(daily_kwh):
    """Return Pearson's r and the slope of `daily_kwh`, a mapping of month to rate."""
    if len(daily_kwh) < 3:
        return None, None
    months, rates = list(daily_kwh), list(daily_kwh.values())
    if stdev(rates) < 1e-9:
        return 0, 0
    return correlation(months, rates), linear_regression(months, rates).slope * DAYS_PER_MONTH


def compute_year_correlation(daily_kwh):
    """Return Pearson's r between each month and the same month a year before."""
    pairs = [(daily_kwh[month - 12], rate) for month, rate in daily_kwh.items() if month - 12 in daily_kwh]
    if len(pairs) < 6:
        return None
    years = list(zip(*pairs, strict=True))
    return correlation(*years) if min(map(stdev, years)) >= 1e-9 else 0


def compute_facts(customer, contracted_kw):
    bills, recent_bills, monthly_kwh = customer.bills, customer.recent_bills, customer.get_monthly_kwh()
    history_months = (
        ((customer.last_bill_date - min(bill["period_start"] for bill in bills)).days + 1) / DAYS_PER_MONTH
        if bills
        else 0
    )
    cycle = median(map(count_bill_days, recent_bills)) / DAYS_PER_MONTH if bills else None
    reactive_bills = [bill for bill in recent_bills if bill["kvarh"] is not None]
    trend, slope = fit_line(customer.get_daily_kwh())
    boundary, rates = get_month_index(customer.last_bill_date) - 12, customer.get_daily_kwh().items()
    first_trend, first_slope = fit_line({month: rate for month, rate in rates if month <= boundary})
    second_trend, second_slope = fit_line({month: rate for month, rate in rates if month > boundary})
    return {
        "kwh_total": sum_present_values(bill["kwh"] for bill in bills),
        "kwh_total_peak": sum_present_values(bill["kwh_peak"] for bill in bills),
        "kwh_total_read": sum_present_values(bill["kwh_read"] for bill in bills),
        "valid_readings": customer.valid_reading_count,
        "billing_cycle": cycle,
        "months_of_history": history_months,
        "expected_readings": cycle and round(min(history_months, 24) / cycle),
        "months_since_last_bill": ((customer.as_of_date - customer.last_bill_date).days - 1) / DAYS_PER_MONTH
        if bills
        else None,
        "reactive_ratio": compute_ratio(
            sum_present_values(bill["kvarh"] for bill in reactive_bills),
            sum_present_values(bill["kwh"] for bill in reactive_bills),
        ),
        "mean_daily_kwh": customer.compute_mean_daily_kwh(),
        "mean_daily_kwh_peak": customer.compute_mean_daily_kwh("kwh_peak"),
        "hours_at_max_power": compute_ratio(customer.compute_mean_daily_kwh(), contracted_kw),
        "hours_at_max_power_peak": compute_ratio(customer.compute_mean_daily_kwh("kwh_peak"), contracted_kw),
        "max_kwh": max(monthly_kwh, default=None),
        "min_kwh": min(monthly_kwh, default=None),
        "max_kwh_peak": max(customer.get_monthly_kwh("kwh_peak"), default=None),
        "min_kwh_peak": min(customer.get_monthly_kwh("kwh_peak"), default=None),
        "kwh_std": stdev(monthly_kwh) if len(monthly_kwh) >= 3 else None,
        "streak": compute_streak(customer.get_daily_kwh()),
        "trend": trend,
        "trend_slope": slope,
        "trend_first_window": first_trend,
        "trend_second_window": second_trend,
        "trend_slope_first_window": first_slope,
        "trend_slope_second_window": second_slope,
        "season_match": compute_year_correlation(customer.get_daily_kwh()),
    }


def compute_control_chart(customers, zones):
    """Yield each customer's variability and outlier flag. The as-of day must be the first of a month."""
    members = [
        (customer.get_daily_kwh(), zone)
        for customer, zone in zip(customers, zones, strict=True)
        if customer.valid_reading_count >= 3 and len(customer.get_daily_kwh()) >= 3
    ]
    panel = [daily_kwh for daily_kwh, _ in members]
    ratios = defaultdict(list)
    for daily_kwh, zone in members:
        for month, rate in daily_kwh.items() if zone and any(daily_kwh.values()) else ():
            ratios[zone, month].append(rate / fmean(daily_kwh.values()))
    profiles = {cell: median(values) for cell, values in ratios.items() if len(values) >= 10}
    edges = quantiles(
        [fmean(member_rates.values()) for member_rates in panel],
        n=min(10, len(panel) // 5),
        method="inclusive",
    )

    def select_bin_members(daily_kwh):
        bin_index = sum(fmean(daily_kwh.values()) >= edge - 1e-9 for edge in edges)
        return [
            (member_rates, zone)
            for member_rates, zone in members
            if sum(fmean(member_rates.values()) >= edge - 1e-9 for edge in edges) == bin_index
        ]

    def compute_residual_std(daily_kwh, zone, bin_members):
        profile = {month: profiles[zone, month] for month in daily_kwh if (zone, month) in profiles}

        def predict_rate(month):
            if month in profile and any(profile.values()):
                return profile[month] * sum(map(daily_kwh.get, profile)) / sum(profile.values())
            deviations = [
                member_rates[month] - fmean(member_rates.values())
                for member_rates, _ in bin_members
                if month in member_rates
            ]
            return fmean(daily_kwh.values()) + (fmean(deviations) if len(deviations) >= 5 else 0)

        return stdev(rate - predict_rate(month) for month, rate in daily_kwh.items())

    for daily_kwh, zone in zip((customer.get_daily_kwh() for customer in customers), zones, strict=True):
        if len(daily_kwh) < 3 or len(bin_members := select_bin_members(daily_kwh)) < 5:
            yield None, None
            continue
        residual_std, member_stds = (
            compute_residual_std(daily_kwh, zone, bin_members),
            [compute_residual_std(*member, bin_members) for member in bin_members],
        )
        center_line = fmean(member_stds)
        yield (
            (residual_std - center_line) / center_line,
            residual_std > center_line + 1.645 * sqrt(fmean((std - center_line) ** 2 for std in member_stds)),
        )
