"""Tunes the forest's hyperparameters on the training set by Bayesian optimization."""

from collections.abc import Callable

import optuna

from midas_es.common.messages import Message
from midas_es.miners.attributes.config import SearchConfig
from midas_es.miners.attributes.forest import WORKER_COUNT, ForestConfig
from midas_es.miners.attributes.preprocessing import RegressionData

_UNLIMITED_DEPTH = 35  # stands for no limit: the paper's maximum depth plus one
_MAX_STARTUP_TRIAL_COUNT = 10
_MIN_POISSON_POSITIVE_FRACTION = 0.9


def tune_forest(
    data: RegressionData, search: SearchConfig, seed: int, report_progress: Callable[[Message], None]
) -> tuple[ForestConfig, float]:
    """Return the best forest for `data` and its validation R².

    A tree-structured Parzen estimator samples the paper's ranges for `search.trial_count` trials, and
    `report_progress` is called before each.
    """
    criteria = [name for name in search.criteria if name != "poisson" or _can_use_poisson_criterion(data)]
    sampler = optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=min(_MAX_STARTUP_TRIAL_COUNT, search.trial_count // 2)
    )
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    # Start from generally good hyperparameters, as a short search may not find them.
    study.enqueue_trial({"depth": _UNLIMITED_DEPTH, "leaf": 3, "split": 2})

    results = []
    for trial_index in range(search.trial_count):
        report_progress(
            Message(
                "attributes.progress-tuning",
                "tuning the forest, trial {number} of {total}",
                number=trial_index + 1,
                total=search.trial_count,
            )
        )
        trial = study.ask()
        depth = trial.suggest_int("depth", 4, _UNLIMITED_DEPTH)
        forest = ForestConfig(
            n_estimators=trial.suggest_int("trees", *search.trial_tree_count_range, step=100),
            criterion=trial.suggest_categorical("criterion", criteria),
            max_depth=None if depth == _UNLIMITED_DEPTH else depth,
            min_samples_leaf=trial.suggest_int("leaf", 1, 10),
            min_samples_split=trial.suggest_int("split", 2, 10),
            max_features=trial.suggest_float("features", *search.feature_fraction_range),
            random_state=seed,
        )
        r2 = forest.compute_validation_r2(data, WORKER_COUNT)
        study.tell(trial, r2)
        results.append((forest, r2))
    return max(results, key=lambda result: result[1])


def _can_use_poisson_criterion(data: RegressionData) -> bool:
    """Return whether the target of `data` is never negative, and unlikely to be all zero in a fold."""
    return bool(data.target.min() >= 0 and (data.target > 0).mean() > _MIN_POISSON_POSITIVE_FRACTION)
