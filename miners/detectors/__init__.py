"""Statistical detectors. Importing the package registers them, in the order in which facts are listed."""

# isort: off
from midas_es.miners.detectors import history, energy_balance, activities, drops, consumption, trend
from midas_es.miners.detectors import variability, load_curves, curve_steps, meter_accuracy

# isort: on
from midas_es.miners.facts.registry import DETECTORS

__all__ = [
    "DETECTORS",
    "activities",
    "consumption",
    "curve_steps",
    "drops",
    "energy_balance",
    "history",
    "load_curves",
    "meter_accuracy",
    "trend",
    "variability",
]
