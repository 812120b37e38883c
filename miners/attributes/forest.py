"""Configures and scores the random forest that evaluates a subset of attributes."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace

from joblib import Parallel, cpu_count, delayed
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from midas_es.miners.attributes.preprocessing import RegressionData

WORKER_COUNT = min(cpu_count(), 8)
_FOLD_COUNT = 3


@dataclass(frozen=True)
class ForestConfig:
    """The forest's hyperparameters, with scikit-learn's names."""

    n_estimators: int = 100
    criterion: str = "squared_error"
    max_depth: int | None = None
    min_samples_leaf: int = 3
    min_samples_split: int = 2
    max_features: float = 1 / 3
    random_state: int = 0

    def create_model(self, data: RegressionData, job_count: int = 1) -> RandomForestRegressor:
        """Create an unfitted forest for the attributes of `data`, with `job_count` threads."""
        # A fraction tuned on a hundred attributes would give a split one candidate out of a small subset.
        attribute_count = data.attributes.shape[1]
        max_features = max(
            math.ceil(self.max_features * attribute_count),
            min(math.ceil(attribute_count / 3), 6),
            min(attribute_count, 2),
        )
        return RandomForestRegressor(**asdict(self) | {"max_features": max_features, "n_jobs": job_count})

    def fit_model(self, data: RegressionData, job_count: int = 1) -> RandomForestRegressor:
        """Fit a forest to `data`, with an out-of-bag score unless `data` has groups."""
        model = self.create_model(data, job_count).set_params(oob_score=data.groups is None)
        return model.fit(data.attributes.to_numpy(), data.target)

    def compute_validation_r2(self, data: RegressionData, job_count: int = 1) -> float:
        """Compute R² on `data` out of bag or, if it has groups, by group cross-validation."""
        if data.groups is None:
            return float(self.fit_model(data, job_count).oob_score_)
        model = replace(self, n_estimators=self.n_estimators // _FOLD_COUNT).create_model(data, job_count)
        values = data.attributes.to_numpy()
        predictions = cross_val_predict(
            model, values, data.target, groups=data.groups, cv=GroupKFold(_FOLD_COUNT)
        )
        return round(float(r2_score(data.target, predictions)), 10)  # the summation order varies with threads

    def compute_validation_and_test_r2(
        self, training: RegressionData, test: RegressionData
    ) -> tuple[float, float]:
        """Fit a forest to `training`, and return its validation R² and its R² on `test`."""
        model = self.fit_model(training)
        validation_r2 = model.oob_score_ if training.groups is None else self.compute_validation_r2(training)
        return float(validation_r2), float(model.score(test.attributes.to_numpy(), test.target))


def map_in_processes[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to `items` in worker processes, as small forests spend their time in Python."""
    return list(Parallel(n_jobs=WORKER_COUNT)(delayed(function)(item) for item in items))
