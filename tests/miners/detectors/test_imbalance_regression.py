import numpy as np
import pytest

from midas_es.miners.detectors.imbalance_regression import fit_current_factors, fit_meter_factors
from tests.support.hourly_curves import make_curve

SHARES = np.array([0.5, *[1] * 11])


def make_feeder(day_count=49, seed=0):
    """Return the true loads by hour and customer, and the transformer's curve with losses and lighting."""
    loads = np.column_stack([make_curve(day_count, [seed, index]).ravel() for index in range(len(SHARES))])
    total = loads.sum(1)
    fed = total + 0.05 * total**2 / total.mean() + 2 * (np.arange(len(total)) % 24 < 6)
    return loads, fed * np.random.default_rng(seed).normal(1, 0.005, len(fed))


def shift_second_half(values):
    return np.concatenate([values[:600], np.roll(values, 1)[600:]])


TRANSFORMER_FAULTS = {
    "none": lambda fed: fed,
    "other time zone": lambda fed: np.roll(fed, -5),
    "no summer time": shift_second_half,
    "a quarter of an hour late": lambda fed: 0.75 * fed + 0.25 * np.roll(fed, 1),
    "ratio error": lambda fed: fed * 1.3,
    "zeros for gaps": lambda fed: fed * (np.arange(len(fed)) % 97 > 5),
}


@pytest.mark.parametrize("fault", TRANSFORMER_FAULTS)
def test_fit_meter_factors_recovers_recorded_shares(fault):
    loads, fed = make_feeder()
    recorded = loads * SHARES
    recorded[100:200, 3] = recorded[500:520, 0] = np.nan
    fit = fit_meter_factors(TRANSFORMER_FAULTS[fault](fed), recorded, is_hourly=True)
    np.testing.assert_allclose(fit.factors, 1 / SHARES, rtol=0.1)
    assert fit.factors[0] - 4 * fit.errors[0] > 1.5


def test_fit_meter_factors_fits_a_year_of_days():
    loads, fed = make_feeder(364)
    daily_loads = loads.reshape(364, 24, -1).sum(1)
    fit = fit_meter_factors(fed.reshape(364, 24).sum(1), daily_loads * SHARES, is_hourly=False)
    np.testing.assert_allclose(fit.factors, 1 / SHARES, rtol=0.1)


def test_fit_meter_factors_omits_alike_and_idle_curves():
    loads, fed = make_feeder()
    recorded = np.column_stack([loads[:, 1:], loads[:, 0] * 0.25, loads[:, 0] * 0.25, loads[:, 0] * 0])
    assert (
        np.isnan(fit_meter_factors(fed, recorded, is_hourly=True).factors).tolist()
        == [False] * 11 + [True] * 3
    )


def test_fit_meter_factors_returns_none_for_poor_fit_or_few_rows():
    loads, fed = make_feeder()
    assert fit_meter_factors(make_feeder(seed=1)[1], loads, is_hourly=True) is None
    assert fit_meter_factors(fed, loads[:, :4], is_hourly=True) is None
    assert fit_meter_factors(fed[:480], loads[:480], is_hourly=True) is None


def test_fit_current_factors_follows_tampering_and_repair():
    loads, fed = make_feeder(56)
    recorded = loads * SHARES
    recorded[600:, 1] *= 0.5
    recorded[:600, 2] *= 0.5
    fit, has_changed = fit_current_factors(fed, recorded, is_hourly=True)
    np.testing.assert_allclose(fit.factors[:4], [2, 2, 1, 1], rtol=0.1)
    assert has_changed[1:3].all()
