"""Compares estimated with true unbilled energy, and campaign order with score order, on simulated data.

python -m benchmarks.field_work
"""

import pandas as pd

import midas_es

CUSTOMER_COUNT, SEEDS, VISIT_COUNTS = 20_000, (11, 12, 13), (25, 100, 400)


def measure_estimate_accuracy(suspects):
    losses = suspects[suspects["loss"]]
    estimated = losses.dropna(subset="unbilled_kwh")
    relative_error = (estimated["unbilled_kwh"] / estimated["lost_kwh"] - 1).abs()
    onset_error_days = (estimated["onset"] - estimated["onset_true"]).dt.days.abs().dropna()
    return {
        "suspects with a true loss": len(losses),
        "% of them with an estimate": 100 * len(estimated) / len(losses),
        "median error, %": 100 * relative_error.median(),
        "% within a quarter of the truth": 100 * (relative_error <= 0.25).mean(),
        "sum of estimates, % of the truth": 100
        * estimated["unbilled_kwh"].sum()
        / estimated["lost_kwh"].sum(),
        "% of onsets within two months": 100 * (onset_error_days <= 62).mean(),
    }


def measure_recovered_energy(suspects, visits):
    """Return the mean energy recovered per visit. Both orders rank the same eligible `suspects`."""
    eligible_suspects = suspects.merge(visits[["customer_id", "priority"]])
    return {
        f"kWh a visit, first {count} by {order}": eligible_suspects.nsmallest(count, column)[
            "lost_kwh"
        ].mean()
        for count in VISIT_COUNTS
        for order, column in (("score", "rank"), ("campaign", "priority"))
    }


def measure_simulated_region(seed):
    region = midas_es.simulate(CUSTOMER_COUNT, seed=seed)
    campaign = midas_es.campaign(region.bills, CUSTOMER_COUNT, random_share=0)
    truth = region.truth.assign(lost_kwh=region.truth["lost_kwh"] * region.truth["loss"])
    suspects = campaign.analysis.suspects.merge(truth, on="customer_id", suffixes=("", "_true"))
    return measure_estimate_accuracy(suspects) | measure_recovered_energy(suspects, campaign.visits)


if __name__ == "__main__":
    print(f"Simulated regions of {CUSTOMER_COUNT:,} customers")
    metrics = pd.DataFrame({f"seed {seed}": measure_simulated_region(seed) for seed in SEEDS})
    print(metrics.to_string(float_format="{:,.1f}".format))
