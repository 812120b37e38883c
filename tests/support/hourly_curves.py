"""Small hourly curves, as day by hour matrices and as input rows."""

import numpy as np
import pandas as pd

FIRST_DAY = pd.Timestamp("2024-01-01")
ROUTINE_KW = np.array([0.0] * 6 + [0.5] * 12 + [1.5] * 4 + [0.3] * 2)


def make_curve(day_count=70, seed=0):
    """Return a home's kW by day and hour: a base load of about 0.2, and a noisy routine."""
    rng, shape = np.random.default_rng(seed), (day_count, 24)
    return (0.2 * rng.lognormal(0, 0.05, shape) + ROUTINE_KW * rng.lognormal(0, 0.3, shape)).round(3)


def make_rows(curves, key_column="customer_id", **columns):
    """Return a row for each hour of `curves` that is not NaN. `columns` map an id to another matrix."""
    frames = [
        pd.DataFrame(
            {
                key_column: key,
                "period_start": pd.date_range(FIRST_DAY, periods=curve.size, freq="h"),
                "kwh": curve.ravel(),
                **{name: np.ravel(values[key]) for name, values in columns.items() if key in values},
            }
        )
        for key, curve in curves.items()
    ]
    return pd.concat(frames, ignore_index=True).dropna(subset="kwh")


def scale_curve(curve, factor, days=slice(None), hours=slice(None)):
    scaled = curve.copy()
    scaled[days, hours] *= factor
    return scaled
