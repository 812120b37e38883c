"""Seeded, vectorised generator of dirty billing histories, for property tests and benchmarks.robustness."""

import numpy as np
import pandas as pd

ENERGY_COLUMNS = (["kwh"], ["index_end"], ["index_start", "index_end"], ["kwh", "index_start", "index_end"])
OPTIONAL_COLUMNS = (
    "meter_id",
    "register",
    "tariff",
    "meter_code",
    "service",
    "period_start",
    "period_days",
    "period_months",
    "issue_date",
    "multiplier",
    "estimated",
    "bill_status",
    "kwh_read",
    "kvarh",
    "max_kw",
    "contracted_kw",
    "transformer_id",
)
LAST_DAY = np.datetime64("2025-12-31")


def choose_columns(seed):
    """Return a random set of columns that is sufficient for an analysis."""
    rng = np.random.default_rng(seed)
    optional = [name for name in OPTIONAL_COLUMNS if rng.random() < (0.8 if name == "meter_id" else 0.5)]
    return ["customer_id", "period_end", *ENERGY_COLUMNS[seed % len(ENERGY_COLUMNS)], *optional]


def generate_bills(customer_count, seed):
    """Return bills with every column, in random order. Each customer has its own rate of each defect."""
    rng = np.random.default_rng(seed)

    def draw_per_customer(values):
        return rng.choice(values, customer_count)

    def draw_mask(customer, rates=(0, 0, 0, 0.05, 0.4)):
        return rng.random(len(customer)) < draw_per_customer(rates)[customer]

    def draw_codes(customer, labels):
        """Draw one label per customer, with random deviations and missing values."""
        codes = rng.integers(len(labels), size=customer_count)[customer]
        codes = np.where(draw_mask(customer), rng.integers(-1, len(labels), len(customer)), codes)
        return pd.Categorical.from_codes(codes, labels)

    # Reading dates, counted backwards. A step of 0 repeats a date, and a long step is a gap.
    date_counts = draw_per_customer([1, 2, 3, 6, 14, 30])
    customer = np.repeat(np.arange(customer_count), date_counts)
    period_days = draw_per_customer([1, 30, 30, 30, 61, 122])
    step = period_days[customer] * np.where(draw_mask(customer), rng.choice([0, 0, 2, 9], len(customer)), 1)
    age = accumulate_by_group(step, customer) + draw_per_customer([0, 0, 7, 20, 900])[customer]
    replacement_count = accumulate_by_group(draw_mask(customer), customer)

    # Parallel meters multiply the rows of a date. A random meter number makes an old meter return.
    meter_counts = np.where(draw_mask(customer, (0, 0, 0.3, 1)), rng.integers(2, 5, len(customer)), 1)
    date_index = np.repeat(np.arange(len(customer)), meter_counts)
    meter = replacement_count[date_index] + accumulate_by_group(np.ones_like(date_index), date_index)
    customer, age = customer[date_index], age[date_index]
    meter = np.where(draw_mask(customer), rng.integers(0, 4, len(meter)), meter) % 16
    order = np.lexsort((-age, meter, customer))
    customer, age, meter = customer[order], age[order], (customer * 16 + meter)[order]
    row_count = len(customer)

    def corrupt_values(values, replacements):
        return np.where(draw_mask(customer), rng.choice(replacements, row_count), values)

    days = period_days[customer]
    daily_kwh = draw_per_customer([0, 0.1, 5, 12, 400])[customer] * rng.uniform(0.7, 1.3, row_count)
    daily_kwh *= np.where(age < draw_per_customer([0, 0, 200, 400])[customer], 0.2, 1)
    advance = corrupt_values(np.round(daily_kwh * days), [0, 0, -50, 50, -9000, 1e7])
    index_end = (accumulate_by_group(advance, meter) + draw_per_customer([0, 99_000])[customer]) % 100_000
    period_end = LAST_DAY - age.astype("m8[D]")
    period_start = period_end - corrupt_values(days - 1, [-40, 0, 45, 400, 9000]).astype("m8[D]")
    is_cancelled = draw_mask(customer, (0, 0, 0, 0, 0.1, 1))
    status = np.where(is_cancelled, 2, draw_mask(customer))
    service = np.where(draw_mask(customer, (0, 0, 0, 0, 0.3, 1)), rng.integers(1, 3, row_count), 0)
    meter_codes, meter_numbers = pd.factorize(meter)
    bills = pd.DataFrame(
        {
            "customer_id": pd.Categorical.from_codes(customer, format_ids("C", np.arange(customer_count))),
            "period_end": period_end,
            "kwh": corrupt_values(advance, [np.nan, 0, 7]),
            "index_start": corrupt_values((index_end - advance) % 100_000, [np.nan, 0, 99_990]),
            "index_end": corrupt_values(index_end, [np.nan, 0, 5]),
            "meter_id": pd.Categorical.from_codes(
                corrupt_values(meter_codes, [-1]), format_ids("M", meter_numbers)
            ),
            "register": draw_codes(customer, ["R1", "R2"]),
            "tariff": draw_codes(customer, ["T10", "T11", "T40"]),
            "meter_code": draw_codes(customer, ["K1", "K2", "K3"]),
            "service": pd.Categorical.from_codes(service, ["electricity", "gas", "water"]),
            "period_start": np.where(draw_mask(customer), np.datetime64("NaT", "D"), period_start),
            "period_days": corrupt_values(days, [np.nan, 0, -3, 1, 700]),
            "period_months": corrupt_values(np.ceil(days / 31), [np.nan, 0, 12, 9999]),
            "issue_date": period_end + corrupt_values(3, [-5, 60]).astype("m8[D]"),
            "multiplier": corrupt_values(1, [np.nan, 0, -1, 40]),
            "estimated": draw_mask(customer, (0, 0, 0.3, 1)),
            "bill_status": pd.Categorical.from_codes(status, ["valid", "reissued", "cancelled"]),
            "kwh_read": corrupt_values(advance, [np.nan, 0, -7]),
            "kvarh": corrupt_values(np.round(advance / 3), [np.nan, 0, -7, 1e6]),
            "max_kw": corrupt_values(np.round(daily_kwh / 4, 1), [np.nan, 0, -1]),
            "contracted_kw": corrupt_values(draw_per_customer([0, 3.45, 15])[customer], [np.nan, 4.6]),
            "transformer_id": draw_codes(customer, format_ids("X", np.arange(customer_count // 40 + 1))),
        }
    )
    duplicates, reversals = bills[draw_mask(customer)], bills[draw_mask(customer)]
    bills = pd.concat([bills, duplicates, reversals.assign(kwh=-reversals["kwh"])])
    return bills.sample(frac=1, random_state=rng, ignore_index=True)


def accumulate_by_group(values, group):
    """Return the cumulative sum of `values` within each `group`."""
    return pd.Series(values).groupby(group).cumsum().to_numpy()


def format_ids(prefix, numbers):
    """Return an id with `prefix` for each of `numbers`."""
    return prefix + pd.Index(numbers).astype("str")
