"""Plants thefts in real load curves, and counts what `analyze` finds. All its figures are planted.

python benchmarks/planted_curves.py DATA_DIRECTORY [--trials 8] [--seed 0]

DATA_DIRECTORY holds swiss/intervals.parquet. Each trial assigns the homes to transformers at random. A
transformer's curve is its homes' true load plus technical loss, street lighting and noise, with gaps, and
every other one has a clock that is an hour off. One customer in ten lacks a day.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import midas_es

HOMES_PER_TRANSFORMER = 48
THEFT_SHARE = 0.06
RECORDED_SHARE_RANGE = (0.3, 0.6)
TECHNICAL_LOSS_SHARE = 0.04  # at the mean load
LIGHTING_KW = 3
NOISE_SHARE = 0.005
GAP_SHARE = 0.02


def to_long_form(matrix: pd.DataFrame, key_column: str) -> pd.DataFrame:
    return (
        matrix.rename_axis(index=key_column, columns="timestamp").stack().dropna().rename("kwh").reset_index()
    )


def run_trial(
    true_kwh: pd.DataFrame, wrong_mapping_share: float, onset_day: int, seed: int
) -> tuple[Counter[str], list[float]]:
    """Return the counts of one trial on the home by hour matrix `true_kwh`, and the energy ratios."""
    rng, home_count = np.random.default_rng(seed), len(true_kwh)
    transformer_count = round(home_count / HOMES_PER_TRANSFORMER)
    transformers = rng.permutation(home_count) % transformer_count
    is_theft = rng.permutation(home_count) < THEFT_SHARE * home_count
    shares = np.where(is_theft, rng.uniform(*RECORDED_SHARE_RANGE, home_count), 1)
    days = true_kwh.columns.normalize().factorize()[0]
    recorded_kwh = (true_kwh * np.where(days >= onset_day, shares[:, None], 1)).round(3)
    lost_kwh = (true_kwh - recorded_kwh).sum(axis=1)
    gap_days = rng.integers(0, 10 * (days.max() + 1), home_count)
    recorded_kwh = recorded_kwh.mask(days == gap_days[:, None])

    load = true_kwh.groupby(transformers).sum()
    technical_loss = TECHNICAL_LOSS_SHARE * (load**2).div(load.mean(axis=1), axis=0)
    lighting = LIGHTING_KW * ((load.columns.hour < 7) | (load.columns.hour >= 17))
    fed = (load + technical_loss + lighting) * rng.normal(1, NOISE_SHARE, load.shape)
    fed.iloc[::2] = fed.iloc[::2].shift(1, axis=1)
    fed = fed.mask(rng.random(fed.shape) < GAP_SHARE).rename(index="T{}".format)

    is_mismapped = rng.permutation(home_count) < wrong_mapping_share * home_count
    mapped = (
        transformers + is_mismapped * rng.integers(1, transformer_count, home_count)
    ) % transformer_count
    customers = pd.DataFrame(
        {"customer_id": true_kwh.index, "transformer_id": [f"T{index}" for index in mapped]}
    )
    analysis = midas_es.analyze(
        to_long_form(recorded_kwh, "customer_id"),
        customers=customers,
        transformers=to_long_form(fed, "transformer_id"),
    )
    results = analysis.results.set_index("customer_id").loc[true_kwh.index]
    is_suspect = (results["verdict"] == "suspect").to_numpy()
    counts = Counter(
        thefts=is_theft.sum(),
        found=(is_theft & is_suspect).sum(),
        honest=(~is_theft).sum(),
        false_alarms=(~is_theft & is_suspect).sum(),
    )
    return counts, (results["unbilled_kwh"] / lost_kwh)[is_theft & is_suspect].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    options = parser.parse_args()
    path = options.data_directory / "swiss" / "intervals.parquet"
    verdicts = midas_es.analyze(path).results["verdict"]
    print(f"Untouched: {verdicts.value_counts().to_dict()} of {len(verdicts)} homes")
    rows = pd.read_parquet(path)
    true_kwh = rows.groupby(["customer_id", rows["period_start"].dt.floor("h")])["kwh"].sum().unstack()
    for wrong_mapping_share, onset_day in (0, 0), (0.05, 0), (0, 21):
        seeds = range(options.seed, options.seed + options.trials)
        trials = [run_trial(true_kwh, wrong_mapping_share, onset_day, seed) for seed in seeds]
        counts = sum((trial_counts for trial_counts, _ in trials), Counter())
        low, median, high = np.nanpercentile([ratio for _, ratios in trials for ratio in ratios], [5, 50, 95])
        print(
            f"Planted from day {onset_day + 1}, {wrong_mapping_share:.0%} on the wrong transformer: "
            f"{counts['found']} of {counts['thefts']} found ({counts['found'] / counts['thefts']:.1%}), "
            f"{counts['false_alarms']} false alarms in {counts['honest']:,} "
            f"({counts['false_alarms'] / counts['honest']:.2%}); energy at stake over the planted energy: "
            f"median {median:.2f}, 5th to 95th percentile {low:.2f} to {high:.2f}"
        )


if __name__ == "__main__":
    main()
