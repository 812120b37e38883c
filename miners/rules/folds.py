"""Cross-validation folds that keep each customer's inspections together."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import IntArray


def assign_folds(visits: pd.DataFrame, fold_count: int, seed: int = 0) -> IntArray:
    """Return a fold index below `fold_count` for each row of `visits`.

    Customers are sorted by label and consumption decile, then assigned round-robin, which stratifies the
    folds.
    """
    customer_codes, _ = pd.factorize(visits["customer_id"])
    customers = visits[["loss", "use"]].groupby(customer_codes).max()
    decile = (customers["use"].rank(pct=True).fillna(0) * 10).astype(int)
    order = np.lexsort((np.random.default_rng(seed).random(len(customers)), decile, customers["loss"]))
    return np.asarray((np.argsort(order) % fold_count)[customer_codes])
